#include "tests/unit/unit.h"

#include "attribution/import/tool_kinds.h"
#include "attribution/statistics.h"
#include "runner/agents/stream.h"
#include "runner/traces/source.h"

#include <math.h>

/* "format task | 0 kind agent flags | …", with only what is set. */
static void outline(void *out, struct trace_source *source) {
    static const char *const kinds[] = {"told", "said", "call", "result", "answer", "compaction"};
    const struct trace *trace = source->subjects->trace;
    g_string_append_printf(out, "%s %s", source->format, trace->task);
    for (int i = 0; i < trace_length(trace); i++) {
        const struct step *step = trace_step(trace, i);
        g_string_append_printf(out, " | %ld %s", step->at, kinds[step->kind]);
        if (step->agent)
            g_string_append_printf(out, " %s", step->agent);
        if (step->to)
            g_string_append_printf(out, " to %s", step->to);
        if (step->kind == STEP_RESULT && step->pair >= 0)
            g_string_append_printf(out, " of %s", trace_step(trace, step->pair)->name);
        g_string_append_printf(out, "%s%s%s%s", step->thought ? " thought" : "", step->edits ? " edits" : "",
                               step->exercises ? " exercises" : "", step->failed ? " failed" : "");
    }
}

static void complain(void *out, const char *message) {
    g_string_append(out, message);
}

/* Apostrophes stand for quotation marks. */
static void expect_outline(const char *log, const char *expected) {
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_strdelimit(g_strdup(log), "'", '"'), strlen(log));
    g_autoptr(GString) out = g_string_new(NULL);
    traces_read_bytes("log", bytes, &(struct trace_visitor){outline, complain, out, NULL});
    EXPECT(g_str_equal(out->str, expected), "%s\ngave %s", log, out->str);
}

TEST(who_and_when_speakers_and_terminals) {
    expect_outline("{'question':'Q','history':[{'role':'human','content':'Q'},"
                   "{'role':'Boss (thought)','content':'a'},{'role':'Boss (-> Web)','content':'b'},"
                   "{'role':'user','name':'Coder','content':''},"
                   "{'role':'user','name':'Shell','content':'exitcode: 124 (execution failed)'},"
                   "{'role':'Shell','content':'The script ran, then exited with Unix exit code: 0'}]}",
                   "who-and-when Q | 0 told human | 1 said Boss thought | 2 said Boss to Web | 3 said Coder"
                   " | 4 result Shell failed | 5 result Shell");
}

TEST(openai_calls_pair_by_id_or_by_order) {
    expect_outline(
        "[{'role':'system','content':'S'},{'role':'user','content':[{'type':'text','text':'Q'}]},"
        "{'role':'assistant','name':'coder','content':'a','tool_calls':["
        "{'id':'x','function':{'name':'write_file','arguments':'{broken'}},"
        "{'id':'y','function':{'name':'Bash','arguments':{'command':'make test'}}}]},"
        "{'role':'tool','tool_call_id':'y','content':''},{'role':'tool','tool_call_id':'x','content':''},"
        "{'role':'assistant','content':null,'function_call':{'name':'old','arguments':'{}'}},"
        "{'role':'function','content':'r'},{'role':'assistant','content':'done'},"
        "{'role':'User ','content':'thanks'}]",
        "openai Q | 0 told | 1 told | 2 said coder | 2 call coder edits | 2 call coder exercises"
        " | 3 result of Bash | 4 result of write_file | 5 call assistant | 6 result of old"
        " | 7 answer assistant | 8 told");
}

TEST(named_users_are_agents_but_for_the_one_who_asked) {
    expect_outline(
        "[{'role':'user','name':'ann','content':'Q'},{'role':'user','name':'critic','content':'a'},"
        "{'role':'user','name':'ann','content':'b'},{'role':'assistant','content':'c'}]",
        "openai Q | 0 told ann | 1 said critic | 2 told ann | 3 answer assistant");
}

TEST(responses_items_keep_their_positions) {
    expect_outline("[{'role':'user','content':'Q'},{'type':'web_search_call'},"
                   "{'type':'reasoning','summary':[{'text':'t'}]},{'type':'compaction'},"
                   "{'type':'function_call','call_id':'c','name':'shell','arguments':{'command':'ls'}},"
                   "{'type':'function_call_output','call_id':'c','output':'o'}]",
                   "openai Q | 0 told | 2 said assistant thought | 3 compaction assistant | 4 call assistant"
                   " | 5 result of shell");
}

TEST(anthropic_blocks_share_their_message_position) {
    expect_outline(
        "{'system':'S','messages':[{'role':'user','content':'Q'},{'role':'assistant','content':["
        "{'type':'thinking','thinking':'t'},{'type':'tool_use','id':'a','name':'Edit','input':{}}]},"
        "{'role':'user','content':[{'type':'tool_result','tool_use_id':'a','is_error':true}]},"
        "{'role':'assistant','content':'done'}]}",
        "anthropic Q | 0 told | 0 told | 1 said assistant thought | 1 call assistant edits"
        " | 2 result of Edit failed | 3 answer assistant");
}

TEST(a_stream_counts_every_line) {
    expect_outline(
        "starting\n\n{'type':'message','text':'a'}\n{'type':'compaction'}\n{'type':'answer','text':'b'}",
        "command  | 2 said agent | 3 compaction agent | 4 answer agent");
    expect_outline(
        "{'type':'init','session_id':'s'}\n{'type':'message','role':'user','content':'Q'}\n"
        "{'type':'message','role':'assistant','content':'a'}\n"
        "{'type':'message','role':'assistant','content':'b'}\n{'type':'result','status':'success'}\n",
        "gemini Q | 2 said gemini | 4 answer gemini");
}

TEST(compactions_are_heard) {
    expect_outline("{'type':'system','subtype':'compact_boundary'}", "claude  | 0 compaction claude");
    expect_outline("{'type':'compaction/summary','seq':1}", "dsh  | 0 compaction dsh");
    expect_outline(
        "{'type':'text','sessionID':'s','part':{'text':'Go on','metadata':{'compaction_continue':true}}}",
        "opencode  | 0 compaction opencode");
}

static void count_compactions(void *count, struct event *event) {
    *(int *)count += event->type == EVENT_COMPACTION;
}

TEST(codex_tells_of_compactions_in_its_log) {
    static const char line[] = "{\"type\":\"compacted\",\"payload\":{\"message\":\"\"}}\n";
    int count = 0;
    struct assignment assignment = {.agent = &(struct agent){.uses = AGENT_CODEX}};
    struct agent_stream *stream = stream_new(&assignment, &role_unrestricted, count_compactions, &count);
    stream_feed(stream, CHANNEL_LOG, line, strlen(line));
    stream_free(stream);
    EXPECT(count == 1, "heard %d", count);
}

TEST(only_a_whole_name_gives_a_kind) {
    static const char *const rows[][2] = {{"run_shell_command", "shell"},
                                          {"WriteFile", "edit"},
                                          {"mcp__files__read_file", "read"},
                                          {"edit_order", "edit_order"},
                                          {"", ""},
                                          {"bash sh", "bash sh"}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        EXPECT(g_str_equal(tool_kind_of(rows[i][0], NULL), rows[i][1]), "`%s`", rows[i][0]);
    g_autoptr(json_t) input = json_pack("{ss}", "command", "view");
    EXPECT(g_str_equal(tool_kind_of("str_replace_editor", input), "read"), "viewing is no edit");
}

TEST(wilson_intervals_are_the_known_ones) {
    static const struct {
        gint64 hits, count;
        double low, high;
    } rows[] = {{81, 263, 0.2553, 0.3662},
                {15, 148, 0.0624, 0.1605},
                {0, 20, 0, 0.1611},
                {20, 20, 0.8389, 1},
                {0, 0, 0, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct interval found = wilson_interval(rows[i].hits, rows[i].count);
        EXPECT(fabs(found.low - rows[i].low) < 1e-4 && fabs(found.high - rows[i].high) < 1e-4, "row %zu", i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(who_and_when_speakers_and_terminals),
        cmocka_unit_test(openai_calls_pair_by_id_or_by_order),
        cmocka_unit_test(named_users_are_agents_but_for_the_one_who_asked),
        cmocka_unit_test(responses_items_keep_their_positions),
        cmocka_unit_test(anthropic_blocks_share_their_message_position),
        cmocka_unit_test(a_stream_counts_every_line),
        cmocka_unit_test(compactions_are_heard),
        cmocka_unit_test(codex_tells_of_compactions_in_its_log),
        cmocka_unit_test(only_a_whole_name_gives_a_kind),
        cmocka_unit_test(wilson_intervals_are_the_known_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
