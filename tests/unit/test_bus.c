#include "tests/unit/unit.h"

#include "runner/bus/request.h"

#include <curl/curl.h>

static void add_page(struct bus_log *log, const json_t *exchange) {
    const char *path = json_text(json_object_get(exchange, "request"), "path");
    const char *body = json_text(json_object_get(exchange, "response"), "body");
    if (!body || !g_str_has_prefix(path, "/facts?since="))
        return;
    g_autoptr(json_t) page = fact_parse(body, strlen(body));
    for (size_t i = 0; i < json_array_size(page); i++)
        assert_true(bus_log_add(log, json_array_get(page, i)));
}

static void check_fold(const struct bus_log *log, const json_t *entry, int protocol) {
    const json_t *expected = json_object_get(entry, "expect");
    const struct fold_rules rules = {protocol, json_number_value(json_object_get(entry, "claim_timeout"))};
    struct lifecycle found = fold_lifecycle(log, json_text(entry, "target"), rules,
                                            json_number_value(json_object_get(entry, "now")));
    assert_int_equal(bus_log_last(log)->seq, json_count(entry, "upto_seq"));
    EXPECT(g_str_equal(fact_state_names[found.state], json_text(expected, "state")) &&
               g_strcmp0(found.owner, json_text(expected, "owner")) == 0,
           "%d.0, %s: %s by %s", protocol, json_text(entry, "note"), fact_state_names[found.state],
           or_null(found.owner));
}

TEST(folds_agree_with_the_recordings) {
    for (int protocol = 2; protocol <= 3; protocol++) {
        g_autofree char *path = g_strdup_printf("tests/fixtures/bus/transcript-%d.jsonl", protocol),
                        *text = NULL;
        assert_true(g_file_get_contents(path, &text, NULL, NULL));
        g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
        g_autoptr(BusLog) log = bus_log_new();
        int folds = 0;
        for (char **line = lines; *line; line++) {
            g_autoptr(json_t) entry = json_parse(*line, strlen(*line), NULL);
            if (g_str_equal(json_text(entry, "phase"), "bus-reset"))
                break;
            add_page(log, entry);
            if (g_str_equal(json_text(entry, "kind"), "fold")) {
                check_fold(log, entry, protocol);
                folds++;
            }
        }
        print_message("%d.0: %d folds\n", protocol, folds);
        assert_true(folds > 10);
    }
}

/* These would take a lookup or a wait to bring about. */
TEST(failed_transfers_are_classified) {
    static const struct {
        int code;
        const char *name;
    } rows[] = {{CURLE_COULDNT_RESOLVE_HOST, "dns"},
                {CURLE_OPERATION_TIMEDOUT, "timeout"},
                {CURLE_GOT_NOTHING, "unknown"}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        bus_fail_transfer(&(struct bus){.url = "the address"},
                          (struct http_result){.failure = "no", .cause = http_cause_of(rows[i].code)},
                          &error);
        assert_string_equal(bus_failure_name(error), rows[i].name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folds_agree_with_the_recordings),
        cmocka_unit_test(failed_transfers_are_classified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
