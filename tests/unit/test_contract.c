#include "tests/unit/unit.h"

#include "verify/contract.h"

/* Steps are events as an agent prints them, with ' for ". The first has the seq 1. */
#define ASK(id, tool, input) "{'type': 'tool_call', 'id': '" id "', 'tool': '" tool "', 'input': " input "}"
#define GET(id, output) "{'type': 'tool_result', 'id': '" id "', 'output': '" output "'}"
#define CALL(tool, input, output) ASK("x", tool, input), GET("x", output)
#define READ(path) CALL("read", "{'path': '" path "'}", "text")
#define EDIT(path) CALL("edit", "{'path': '" path "'}", "ok")
#define MAKE(output) CALL("shell", "{'command': 'make'}", output)
#define USE(input, output) "{'type': 'usage', 'input_tokens': " #input ", 'output_tokens': " #output "}"

#define TOOLS(allowed)                                                                                       \
    { .tools = (allowed), .max_repeats = 4 }
#define CALLS(limit)                                                                                         \
    { .tools = TOOLS_ALL, .max_repeats = 4, .max_tool_calls = (limit) }
#define TOKENS(limit)                                                                                        \
    { .tools = TOOLS_ALL, .max_repeats = 4, .max_tokens = (limit) }
#define REPEATS(limit)                                                                                       \
    { .tools = TOOLS_ALL, .max_repeats = (limit) }

struct row {
    const char *label;
    struct role role;
    const char *steps[14];
    const char *breach; /* "CLAUSE at SEQ for CAUSES", or NULL */
};

/* Describes every breach, so that a second one would show. */
static char *watch(const struct row *row) {
    GString *seen = g_string_new(NULL);
    struct contract *contract = contract_new(&row->role);
    for (int i = 0; row->steps[i]; i++) {
        g_autofree char *line = g_strdelimit(g_strdup(row->steps[i]), "'", '"');
        g_autoptr(json_t) object = json_loads(line, 0, NULL);
        struct event event;
        EXPECT(object && event_decode(object, &event), "row '%s' has the bad step %s", row->label, line);
        event.seq = i + 1;
        const struct breach *breach = contract_observe(contract, &event);
        if (breach) {
            g_string_append_printf(seen, "%s at %d for ", breach->clause, i + 1);
            json_append_plain(seen, breach->causes);
        }
    }
    contract_free(contract);
    return g_string_free(seen, !seen->len);
}

static void check_rows(const struct row *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        g_autofree char *breach = watch(&rows[i]);
        EXPECT(g_strcmp0(breach, rows[i].breach) == 0, "row '%s' gave %s", rows[i].label, or_null(breach));
    }
}

TEST(holds_to_the_tools) {
    static const struct row rows[] = {
        {"allowed", TOOLS(TOOL_READ | TOOL_EDIT), {READ("a"), EDIT("a")}, NULL},
        {"forbidden", TOOLS(TOOL_READ), {READ("a"), EDIT("a")}, "tools at 3 for [3]"},
        {"only one breach", TOOLS(0), {READ("a"), EDIT("a")}, "tools at 1 for [1]"},
        {"unknown, with a list", TOOLS(TOOL_READ), {CALL("magic", "{}", "")}, "tools at 1 for [1]"},
        {"unknown, with no list", TOOLS(TOOLS_ALL), {CALL("magic", "{}", "")}, NULL},
        {"nameless", TOOLS(TOOL_READ), {"{'type': 'tool_call'}"}, "tools at 1 for [1]"},
        {"talk is no call", TOOLS(0), {"{'type': 'message', 'text': 'shell'}", GET("stray", "x")}, NULL},
    };
    check_rows(rows, G_N_ELEMENTS(rows));
}

TEST(holds_to_the_limits) {
    static const struct row rows[] = {
        {"calls at the limit", CALLS(2), {READ("a"), READ("b")}, NULL},
        {"calls past it", CALLS(2), {READ("a"), READ("b"), READ("c")}, "max_tool_calls at 5 for [5]"},
        {"tokens at the limit", TOKENS(100), {USE(50, 25), USE(0, 25)}, NULL},
        {"tokens past it", TOKENS(100), {USE(50, 25), USE(1, 25)}, "max_tokens at 2 for [2]"},
        {"no refunds", TOKENS(100), {USE(90, 0), USE(-90, 0), USE(20, 0)}, "max_tokens at 3 for [3]"},
        {"no overflow", TOKENS(100), {USE(1, 9223372036854775807)}, "max_tokens at 1 for [1]"},
        {"no limit", TOKENS(0), {USE(1000000000, 1000000000)}, NULL},
    };
    check_rows(rows, G_N_ELEMENTS(rows));
}

TEST(tells_repetition_from_progress) {
    static const struct row rows[] = {
        {"one short", REPEATS(3), {MAKE("bad"), MAKE("bad")}, NULL},
        {"the third", REPEATS(3), {MAKE("bad"), MAKE("bad"), MAKE("bad")}, "max_repeats at 6 for [1,3,5]"},
        {"new results", REPEATS(2), {MAKE("3 bad"), MAKE("2 bad"), MAKE("1 bad")}, NULL},
        {"new inputs", REPEATS(2), {READ("a"), READ("b"), READ("c")}, NULL},
        {"new tools", REPEATS(2), {CALL("read", "{}", ""), CALL("search", "{}", "")}, NULL},
        {"a cycle", REPEATS(2), {READ("a"), READ("b"), READ("a")}, "max_repeats at 6 for [1,5]"},
        {"an edit between", REPEATS(2), {MAKE("bad"), EDIT("a"), MAKE("bad"), EDIT("b"), MAKE("bad")}, NULL},
        {"an edit by shell",
         REPEATS(2),
         {MAKE("bad"), CALL("shell", "{'command': 'sed -i s/a/b/ f'}", ""), MAKE("bad")},
         NULL},
        {"the same edit", REPEATS(2), {EDIT("a"), EDIT("a")}, "max_repeats at 4 for [1,3]"},
        {"members in another order",
         REPEATS(2),
         {CALL("read", "{'a': 1, 'b': 2}", ""), CALL("read", "{'b': 2, 'a': 1}", "")},
         "max_repeats at 4 for [1,3]"},
        {"values swapped",
         REPEATS(2),
         {CALL("read", "{'a': 1, 'b': 2}", ""), CALL("read", "{'a': 2, 'b': 1}", "")},
         NULL},
        {"items swapped", REPEATS(2), {CALL("read", "[1, 2]", ""), CALL("read", "[2, 1]", "")}, NULL},
        {"results go by id",
         REPEATS(2),
         {ASK("1", "read", "1"), ASK("2", "read", "2"), GET("2", "two"), GET("1", "one"),
          CALL("read", "1", "one")},
         "max_repeats at 6 for [1,5]"},
        {"no results at all",
         REPEATS(2),
         {ASK("1", "read", "{}"), ASK("2", "read", "{}")},
         "max_repeats at 2 for [1,2]"},
    };
    check_rows(rows, G_N_ELEMENTS(rows));
}

TEST(tells_the_agent_every_clause) {
    static const struct role role = {.name = "fixer",
                                     .instructions = "Measure twice.",
                                     .tools = TOOL_READ | TOOL_EDIT,
                                     .max_tool_calls = 37,
                                     .max_tokens = 913,
                                     .max_repeats = 29};
    static const char *const parts[] = {"fixer", "Measure twice.", "read, edit", "37", "913", "29"};
    g_autoptr(GString) prompt = g_string_new(NULL);
    contract_describe(&role, prompt);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        EXPECT(contains(prompt->str, parts[i]), "no '%s' in:\n%s", parts[i], prompt->str);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holds_to_the_tools),
        cmocka_unit_test(holds_to_the_limits),
        cmocka_unit_test(tells_repetition_from_progress),
        cmocka_unit_test(tells_the_agent_every_clause),
    };
    return cmocka_run_group_tests_name("contract", tests, NULL, NULL);
}
