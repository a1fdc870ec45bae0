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

/* Each type in order, with every key that format 1 gives it, and ' for ". A text that is masked starts with
 * `hush`, and one that is not with `keep`. */
#define PROBLEM "'code': 'AGENT_ERROR', 'text': 'hush9', 'cause': 'quota'"
#define CUT "'cut': true, 'digest': 'keep9'"
static const struct {
    const char *type, *members;
} samples[] = {
    {"run_started", "'id': 'keep1', 'name': 'hush2', 'data': ['keep3']"},
    {"run_resumed", "'id': 'keep1', 'name': 'hush2', 'data': ['keep3']"},
    {"node_planned", "'name': 'hush1', 'number': 2, 'reason': 'left_out', 'data': {'run': 'hush3'}"},
    {"node_reset", "'kind': 'revise', 'text': 'hush1', 'reason': 'revision', 'number': 2, 'data': ['hush3']"},
    {"node_removed", NULL},
    {"attempt_started", "'number': 1, 'kind': 'cache', 'agent': 'keep2', 'model': 'keep3', 'effort': 'keep4',"
                        "'text': 'hush5', 'data': ['keep6'], 'digest': 'keep7', 'id': 'keep8'"},
    {"attempt_waiting", "'text': 'hush1'"},
    {"attempt_resumed", NULL},
    {"briefed", "'data': ['keep1']"},
    {"message", "'text': 'hush1'," CUT},
    {"tool_call", "'id': 'hush1', 'tool': 'hush2', 'name': 'hush3', 'input': {'list': [1, 'hush4', null]}"},
    {"tool_result", "'id': 'hush1', 'output': 'hush2', 'error': true," CUT},
    {"usage", "'input_tokens': 1, 'output_tokens': 9223372036854775807, 'cost': 0.1"},
    {"answer", "'text': 'hush1'," CUT},
    {"compaction", "'text': 'hush1'," CUT},
    {"provider_fault", "'kind': 'rate_limit', 'number': 429, 'text': 'hush1', 'duration': 2," CUT},
    {"version", "'kind': 'program', 'text': 'hush1'," CUT},
    {"other", "'data': ['hush1']"},
    {"violation", "'clause': 'keep1', 'text': 'hush2', 'data': ['keep3']"},
    {"changed", "'kind': 'keep1', 'data': ['keep2']"},
    {"work_finished", "'exit': -1, 'signal': 2, 'output': 'hush3', 'errors': 'hush4', 'masked': true,"
                      "'reason': 'serving'," CUT "," PROBLEM},
    {"check_finished",
     "'number': 1, 'name': 'hush2', 'kind': 'keep3', 'reason': 'bisect', 'status': 'failed',"
     "'clause': 'keep4', 'text': 'hush5', 'output': 'hush6', 'digest': 'keep7',"
     "'id': 'keep8', 'code': 'VERIFY_FAILED'"},
    {"attempt_finished", "'agent': 'keep1', 'duration': 2, 'reason': 'baseline'," PROBLEM},
    {"bisected", "'number': 1, 'id': 'keep2', 'error': true, 'cut': true, 'data': ['keep3']"},
    {"node_finished", "'status': 'skipped', 'stop_reason': 'budget', 'duration': 1, 'reason': 'expanded',"
                      "'data': ['keep2'], 'id': 'keep3'," PROBLEM},
    {"judged", "'data': ['hush1']"},
    {"verdict_differs", "'text': 'hush1'"},
    {"files_kept", "'data': ['keep1']"},
    {"agent_standing", "'agent': 'keep1', 'status': 'ready', 'number': 2, 'text': 'hush3'"},
    {"changes_merged", "'data': ['keep1'], 'merged': {'2': ['keep3']}"},
    {"changes_settled", "'status': 'patch', 'data': ['keep1']"},
    {"branch_made", "'name': 'keep1', 'id': 'keep2'"},
    {"approval_asked", "'digest': 'keep1', 'text': 'hush2'"},
    {"approval_answered", "'digest': 'keep1', 'status': 'failed', 'name': 'hush2', 'text': 'hush3'"},
    {"notice", "'text': 'hush1'"},
    {"connection_refused", "'text': 'hush1'"},
    {"run_finished", "'status': 'cancelled', 'text': 'hush1', 'duration': 2"},
};

/* With `hush` replaced. */
static json_t *sample(size_t row, const char *hush) {
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "{'seq': 1, 'time': 2, 'type': '%s', 'node': 'keep', 'attempt': 3%s%s}",
                    samples[row].type, samples[row].members ? "," : "", samples[row].members ?: "");
    g_string_replace(line, "hush", hush, 0);
    return json_loads(g_strdelimit(line->str, "'", '"'), JSON_REJECT_DUPLICATES, NULL);
}

TEST(keeps_every_key_of_every_type) {
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        g_autoptr(json_t) original = sample(i, "hush");
        struct event event, decoded;
        EXPECT(event_decode(original, &event) && event.type == i, "%s", samples[i].type);
        g_autoptr(json_t) again = round_trip(&event, &decoded);
        EXPECT(json_equal(again, original), "%s", samples[i].type);
    }
}

TEST(masks_what_users_commands_and_agents_wrote) {
    g_autoptr(Mask) mask = NULL;
    mask_add(&mask, "a-secret");
    mask_add(&mask, "keep");
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        g_autoptr(json_t) original = sample(i, "a-secret"), expected = sample(i, MASKED);
        struct event event, decoded;
        assert_true(event_decode(original, &event));
        G_GNUC_UNUSED g_autoptr(Arena) replacements = event_mask(&event, mask);
        g_autoptr(json_t) masked = round_trip(&event, &decoded);
        EXPECT(json_equal(masked, expected), "%s", samples[i].type);
    }
}

TEST(shortens_only_an_agents_text_or_output) {
    g_autofree char *long_text = g_strnfill(1000, 'x');
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        g_autoptr(json_t) original = sample(i, long_text);
        json_object_del(original, "cut");
        const char *whole = json_text(original, "output") ?: json_text(original, "text");
        struct event event, decoded;
        assert_true(event_decode(original, &event));
        G_GNUC_UNUSED g_autoptr(Arena) replacements = event_shorten(&event, 100);
        g_autoptr(json_t) after = round_trip(&event, &decoded);
        const char *left = json_text(after, "output") ?: json_text(after, "text");
        EXPECT(whole && event_is_from_agent(&event)
                   ? strlen(left) < 300 && json_flag(after, "cut") &&
                         g_strcmp0(json_text(after, "digest"), digest_of(whole, strlen(whole)).hex) == 0
                   : json_equal(after, original),
               "%s", samples[i].type);
    }
}

TEST(leaves_out_what_is_not_set) {
    g_autofree char *line =
        encode(&(struct event){.seq = 1, .time = 2, .type = EVENT_ANSWER, .answer.text = ""});
    assert_string_equal(line, "{\"seq\":1,\"time\":2,\"type\":\"answer\",\"text\":\"\"}");
}

TEST(tells_a_cost_of_zero_from_an_unknown_one) {
    static const struct cost rows[] = {
        {0, false}, {0, true}, {3, true}, {0.000000125, true}, {1234.56789, true}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct event event = {.type = EVENT_USAGE, .usage.cost = rows[i]}, decoded;
        g_autoptr(json_t) object = round_trip(&event, &decoded);
        EXPECT(decoded.usage.cost.known == rows[i].known && decoded.usage.cost.amount == rows[i].amount,
               "row %zu", i);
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
        g_autoptr(json_t) object = round_trip(
            &(struct event){.type = EVENT_TOOL_CALL, .tool_call = {.name = text->str, .input = input}},
            &decoded);
        EXPECT(g_strcmp0(decoded.tool_call.name, text->str) == 0 &&
                   json_equal(decoded.tool_call.input, input),
               "seed %u", seed);
    }
}

TEST(refuses_what_is_no_event) {
    static const char *const lines[] = {"{}",
                                        "[]",
                                        "\"answer\"",
                                        "{\"type\": 3}",
                                        "{\"type\": \"answers\"}",
                                        "{\"type\": \"work_finished\", \"code\": \"NEW\"}"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autoptr(json_t) value = json_loads(lines[i], JSON_DECODE_ANY, NULL);
        struct event event;
        EXPECT(value && !event_decode(value, &event), "%s", lines[i]);
    }
}

TEST(takes_a_field_of_the_wrong_type_as_absent) {
    g_autoptr(json_t) object =
        json_pack("{ss si s[] si}", "type", "work_finished", "output", 1, "exit", "code", 2);
    struct event event;
    assert_true(event_decode(object, &event));
    assert_null(event.work_finished.output);
    assert_int_equal(event.work_finished.exit, 0);
    assert_int_equal(event.work_finished.problem.code, ERROR_NONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_every_key_of_every_type),
        cmocka_unit_test(masks_what_users_commands_and_agents_wrote),
        cmocka_unit_test(shortens_only_an_agents_text_or_output),
        cmocka_unit_test(leaves_out_what_is_not_set),

        cmocka_unit_test(tells_a_cost_of_zero_from_an_unknown_one),
        cmocka_unit_test(keeps_any_text),
        cmocka_unit_test(refuses_what_is_no_event),
        cmocka_unit_test(takes_a_field_of_the_wrong_type_as_absent),
    };
    return cmocka_run_group_tests_name("event", tests, NULL, NULL);
}
