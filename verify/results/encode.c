/* Results as they are stored with a check. */
#include "spec/text/text.h"
#include "verify/results/compare.h"
#include "verify/results/identity.h"

#include <string.h>

enum { MAX_FAILURES = 200, MAX_CASES = 2000, TEXT_LIMIT = 300 };

static const char *const status_names[TEST_STATUSES] = {"passed", "failed", "skipped"};

static json_t *cut(const char *text) {
    size_t size = strlen(text);
    return json_stringn(text, size > TEXT_LIMIT ? text_character_start(text, TEXT_LIMIT) : size);
}

static json_t *encode_case(const struct test_case *test) {
    json_t *object = json_pack("{s:o,s:s}", "name", cut(test->name), "status", status_names[test->status]);
    if (test->is_load_error)
        json_object_set_new(object, "load_error", json_true());
    if (test->file)
        json_object_set_new(object, "file", json_string(test->file));
    if (test->line)
        json_object_set_new(object, "line", json_integer(test->line));
    if (test->message)
        json_object_set_new(object, "message", cut(test->message));
    return object;
}

static json_t *encode_runners(const struct test_results *results) {
    g_autoptr(GString) labels = g_string_new(NULL);
    for (guint i = 0; i < results->accounts->len; i++) {
        const char *label = ((struct account *)results->accounts->pdata[i])->label;
        if (!g_str_has_suffix(labels->str, label))
            g_string_append_printf(labels, "%s%s", i ? ", " : "", label);
    }
    return json_string(labels->str);
}

static gint64 count_failures_not_in(const struct test_results *results, const struct test_results *other) {
    gint64 count = 0;
    for (guint i = 0; i < results->accounts->len; i++) {
        const struct account *account = results->accounts->pdata[i];
        count += identity_count_failures_not_in(account, identity_find_account(other, account));
    }
    return count;
}

json_t *results_encode(const struct test_results *now, const struct test_results *base) {
    json_t *object = json_pack("{s:o}", "runner", encode_runners(now)), *failing = json_array(),
           *cases = json_array();
    for (int status = 0; status < TEST_STATUSES; status++)
        json_object_set_new(object, status_names[status], json_integer(now->counts[status]));
    for (guint i = 0; i < now->cases->len && json_array_size(cases) < MAX_FAILURES; i++) {
        const struct test_case *test = &g_array_index(now->cases, struct test_case, i);
        if (test->status == TEST_FAILED) {
            json_array_append_new(failing, cut(test->name));
            json_array_append_new(cases, encode_case(test));
        }
    }
    for (guint i = 0; i < now->cases->len && json_array_size(cases) < MAX_CASES; i++) {
        const struct test_case *test = &g_array_index(now->cases, struct test_case, i);
        if (test->status != TEST_FAILED)
            json_array_append_new(cases, encode_case(test));
    }
    json_object_set_new(object, "failing", failing);
    if (base) {
        /* A failure that is merely gone is not fixed, so there must be a pass to show for it. */
        gint64 broken = count_failures_not_in(now, base),
               new_passes = now->counts[TEST_PASSED] - MAX(base->counts[TEST_PASSED] - broken, 0),
               fixed = CLAMP(new_passes, 0, count_failures_not_in(base, now));
        json_object_set_new(object, "fixed", json_integer(fixed));
        json_object_set_new(object, "broken", json_integer(broken));
        /* A base that failed may have stopped early. */
        gint64 added = now->counts[TEST_PASSED] + now->counts[TEST_FAILED] - base->counts[TEST_PASSED];
        if (added > 0 && !base->counts[TEST_FAILED])
            json_object_set_new(object, "added", json_integer(added));
    }
    json_object_set_new(object, "cases", cases);
    return object;
}
