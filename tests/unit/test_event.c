#include "tests/unit/unit.h"

#include "spec/event/event.h"

static char *encode(const struct event *event) {
    GString *line = g_string_new(NULL);
    event_encode(event, line);
    return g_string_free(line, false);
}

/* Jansson reads the line, so that the writer is checked by a reader that is not its twin. */
static json_t *round_trip(const struct event *event, struct event *decoded) {
    g_autofree char *line = encode(event);
    json_t *object = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
    EXPECT(object && !strpbrk(line, "\r\n") && event_decode(object, decoded), "cannot read %s", line);
    return object;
}

TEST(keeps_every_field_under_its_name) {
    g_autofree char *line =
        g_strdup("{'seq': 1, 'time': 2, 'type': 'usage', 'node': 'a', 'attempt': 3, 'id': 'b', 'name': 'c',"
                 " 'kind': 'd', 'agent': 'e', 'tool': 'f', 'status': 'g', 'code': 'h', 'reason': 'i',"
                 " 'clause': 'j', 'stop_reason': 'k', 'text': 'l', 'output': 'm', 'errors': 'n',"
                 " 'digest': 'o', 'number': 4, 'duration': 5, 'exit': -6, 'signal': 7, 'input_tokens': 8,"
                 " 'output_tokens': 9223372036854775807, 'cost': 0.1, 'error': true, 'cut': true,"
                 " 'input': {'list': [1, 'two', null]}, 'data': []}");
    g_autoptr(json_t) original = json_loads(g_strdelimit(line, "'", '"'), 0, NULL);
    struct event event, decoded;
    assert_true(event_decode(original, &event));
    assert_int_equal(event.type, EVENT_USAGE);
    assert_string_equal(event.stop_reason, "k");
    assert_int_equal(event.input_tokens, 8);
    g_autoptr(json_t) again = round_trip(&event, &decoded);
    assert_true(json_equal(again, original));
}

TEST(leaves_out_what_is_not_set) {
    g_autofree char *line = encode(&(struct event){.seq = 1, .time = 2, .type = EVENT_ANSWER, .text = ""});
    assert_string_equal(line, "{\"seq\":1,\"time\":2,\"type\":\"answer\",\"text\":\"\"}");
}

TEST(keeps_every_type) {
    for (enum event_type type = 0; event_names[type]; type++) {
        struct event decoded;
        g_autoptr(json_t) object = round_trip(&(struct event){.type = type}, &decoded);
        EXPECT(decoded.type == type, "%s came back as %s", event_names[type], event_names[decoded.type]);
    }
}

TEST(tells_a_cost_of_zero_from_an_unknown_one) {
    static const struct {
        bool priced;
        double cost;
    } rows[] = {{false, 0}, {true, 0}, {true, 3}, {true, 0.000000125}, {true, 1234.56789}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct event event = {.priced = rows[i].priced, .cost = rows[i].cost}, decoded;
        g_autoptr(json_t) object = round_trip(&event, &decoded);
        EXPECT(decoded.priced == rows[i].priced && decoded.cost == rows[i].cost, "row %zu", i);
    }
}

TEST(keeps_any_text) {
    static const gint32 ranges[][2] = {{1, 0x20}, {0x20, 0x80}, {0x80, 0xd800}, {0xe000, 0x110000}};
    for (guint32 seed = 1; seed <= 1000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = g_rand_int_range(random, 0, 60); i > 0; i--) {
            const gint32 *range = ranges[g_rand_int_range(random, 0, G_N_ELEMENTS(ranges))];
            g_string_append_unichar(text, (gunichar)g_rand_int_range(random, range[0], range[1]));
        }
        g_autoptr(json_t) input = json_pack("{s[s]}", text->str, text->str);
        struct event decoded;
        g_autoptr(json_t) object = round_trip(&(struct event){.text = text->str, .input = input}, &decoded);
        EXPECT(g_strcmp0(decoded.text, text->str) == 0 && json_equal(decoded.input, input), "seed %u", seed);
    }
}

TEST(refuses_what_is_no_event) {
    static const char *const lines[] = {"{}", "[]", "\"answer\"", "{\"type\": 3}", "{\"type\": \"answers\"}"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autoptr(json_t) value = json_loads(lines[i], JSON_DECODE_ANY, NULL);
        struct event event;
        EXPECT(value && !event_decode(value, &event), "%s", lines[i]);
    }
}

TEST(takes_a_field_of_the_wrong_type_as_absent) {
    g_autoptr(json_t) object =
        json_pack("{ss si s[] ss}", "type", "usage", "text", 1, "exit", "cost", "free");
    struct event event;
    assert_true(event_decode(object, &event));
    assert_null(event.text);
    assert_int_equal(event.exit, 0);
    assert_false(event.priced);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_every_field_under_its_name),
        cmocka_unit_test(leaves_out_what_is_not_set),
        cmocka_unit_test(keeps_every_type),
        cmocka_unit_test(tells_a_cost_of_zero_from_an_unknown_one),
        cmocka_unit_test(keeps_any_text),
        cmocka_unit_test(refuses_what_is_no_event),
        cmocka_unit_test(takes_a_field_of_the_wrong_type_as_absent),
    };
    return cmocka_run_group_tests_name("event", tests, NULL, NULL);
}
