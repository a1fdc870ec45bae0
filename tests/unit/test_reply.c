/* The wire formats of the direct connections. JSON is written here with ' for ". */
#include "tests/unit/unit.h"

#include "runner/agents/model/api.h"
#include "runner/agents/model/markup.h"

#define EVENT(json) "data: " json "\n\n"
#define DELTA(json) EVENT("{'choices':[{'delta':" json "}]}")
#define CALL(json) DELTA("{'tool_calls':[" json "]}")
#define FINISH(reason) EVENT("{'choices':[{'delta':{},'finish_reason':'" reason "'}]}")
#define START(index, json) EVENT("{'type':'content_block_start','index':" #index ",'content_block':" json "}")
#define MORE(index, json) EVENT("{'type':'content_block_delta','index':" #index ",'delta':" json "}")
#define STOP(reason) EVENT("{'type':'message_delta','delta':{'stop_reason':'" reason "'}}")

static char *with_double_quotes(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

static struct reply *read_reply(const struct api *api, const char *stream, size_t piece) {
    g_autofree char *bytes = with_double_quotes(stream);
    struct reply *reply = reply_new(api->read_event);
    for (size_t at = 0, size = strlen(bytes); at < size; at += piece)
        reply_feed(reply, bytes + at, MIN(piece, size - at));
    reply_finish(reply);
    return reply;
}

/* All that a reply holds, as text to search. */
static char *describe(const struct api *api, const struct reply *reply) {
    static const char *const stops[] = {"open", "finished", "cut off", "refused"};
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s%s; tokens %ld+%ld+%ld/%ld; error %d %s; defect %s; ", stops[reply->stop],
                    reply->closed ? ", closed" : "", reply->input_tokens, reply->cache_read_tokens,
                    reply->cache_write_tokens, reply->output_tokens, reply->error_status,
                    or_null(reply->error), or_null(reply->defect));
    g_autoptr(json_t) message = api->recall(reply);
    json_append_plain(text, message);
    return g_strdelimit(g_string_free(text, false), "\"", '\'');
}

static const struct {
    const char *label;
    const struct api *api;
    const char *stream, *holds;
} replies[] = {
    {"text in pieces", &openai_api, DELTA("{'content':'hé'}") DELTA("{'content':'llo'}"),
     "'content':'héllo'"},
    {"closed", &openai_api, FINISH("stop") EVENT("[DONE]"), "finished, closed;"},
    {"length", &openai_api, FINISH("length"), "cut off;"},
    {"filtered", &openai_api, FINISH("content_filter"), "refused;"},
    {"refusal", &openai_api, DELTA("{'refusal':'no'}") FINISH("stop"), "refused;"},
    {"CRLF, comments, two data lines", &openai_api,
     ": ping\r\n\r\nevent: x\r\ndata:{'choices':\r\ndata: [{'delta':{'content':'a'}}]}\r\n\r\n",
     "'content':'a'"},
    {"half an event", &openai_api, "data: {'choi", "open; tokens 0+0+0/0; error 0 (null); defect (null)"},
    {"usage alone", &openai_api, EVENT("{'choices':null,'usage':{'prompt_tokens':7,'completion_tokens':-2}}"),
     "tokens 7+0+0/0"},
    {"interleaved calls", &openai_api,
     CALL("{'index':0,'id':'a','function':{'name':'read','arguments':'{'}}")
         CALL("{'index':1,'id':'b','function':{'name':'shell'}}")
             CALL("{'index':0,'function':{'arguments':' }'}}"),
     "{'name':'read','arguments':'{ }'}},{'id':'b'"},
    {"calls with no index", &openai_api, CALL("{'id':'a'}") CALL("{'id':'b','extra_content':{'s':1}}"),
     "{'id':'b','type':'function','function':{'name':'','arguments':'{}'},'extra_content':{'s':1}}"},
    {"broken arguments", &openai_api, CALL("{'function':{'arguments':'{x'}}"), "'arguments':'{}'"},
    {"reasoning", &openai_api, DELTA("{'reasoning_content':'hm'}"), "'content':'','reasoning_content':'hm'"},
    {"error in the stream", &openai_api, EVENT("{'error':{'code':502,'message':'gone'}}"), "error 502 gone;"},
    {"error as the body", &openai_api, "{'error':{'code':'insufficient_quota','message':'pay'}}",
     "insufficient_quota: pay; defect (null)"},
    {"a web page", &openai_api, "<html>", "<html>; defect the server did not answer with a stream"},
    {"not JSON", &openai_api, EVENT("oops"), "defect the server sent an event"},
    {"thinking", &anthropic_api,
     START(0, "{'type':'thinking','thinking':''}") MORE(0, "{'thinking':'hm'}") MORE(0, "{'signature':'s'}")
         START(1, "{'type':'redacted_thinking','data':'d'}"),
     "[{'type':'thinking','thinking':'hm','signature':'s'},{'type':'redacted_thinking','data':'d'}]"},
    {"a call after blank text", &anthropic_api,
     START(0, "{'type':'text','text':' '}") START(1, "{'type':'tool_use','id':'a','name':'read','input':{}}")
         MORE(1, "{'partial_json':'{\\'n\\''}") MORE(1, "{'partial_json':':1}'}"),
     "[{'type':'tool_use','id':'a','name':'read','input':{'n':1}}]"},
    {"a delta of no block", &anthropic_api, MORE(9, "{'text':'a'}"), "'content':[]"},
    {"usage is a running total", &anthropic_api,
     EVENT("{'type':'message_start','message':{'usage':{'input_tokens':5,'cache_read_input_tokens':6,"
           "'cache_creation_input_tokens':7,'output_tokens':1}}}")
         EVENT("{'type':'message_delta','usage':{'input_tokens':null,'output_tokens':9}}"),
     "tokens 5+6+7/9"},
    {"closed", &anthropic_api, EVENT("{'type':'ping'}") STOP("end_turn") EVENT("{'type':'message_stop'}"),
     "finished, closed;"},
    {"max tokens", &anthropic_api, STOP("max_tokens"), "cut off;"},
    {"full context", &anthropic_api, STOP("model_context_window_exceeded"), "cut off;"},
    {"overloaded", &anthropic_api,
     EVENT("{'type':'error','error':{'type':'overloaded_error','message':'busy'}}"),
     "overloaded_error: busy"},
};

TEST(test_replies_in_pieces_of_any_size) {
    for (size_t i = 0; i < G_N_ELEMENTS(replies); i++) {
        for (size_t piece = 1; piece < 1000; piece *= 7) {
            g_autoptr(Reply) reply = read_reply(replies[i].api, replies[i].stream, piece);
            g_autofree char *found = describe(replies[i].api, reply);
            EXPECT(contains(found, replies[i].holds), "row '%s': %s", replies[i].label, found);
        }
    }
}

TEST(test_limits) {
    g_autofree char *filler = g_strnfill(64 << 10, 'x');
    g_autofree char *text = g_strdup_printf(DELTA("{'content':'%s'}"), filler);
    const char *const endless[] = {filler, text, CALL("{'id':'a'}") CALL("{'id':'b'}")};
    for (size_t i = 0; i < G_N_ELEMENTS(endless); i++) {
        g_autofree char *bytes = with_double_quotes(endless[i]);
        g_autoptr(Reply) reply = reply_new(openai_api.read_event);
        for (int times = 0; times < REPLY_BLOCK_LIMIT; times++)
            reply_feed(reply, bytes, strlen(bytes));
        EXPECT(contains(reply->defect, "too large"), "row %zu", i);
    }
}

TEST(test_urls) {
    static const char *const rows[][2] = {
        {NULL, "https://api.anthropic.com/v1/messages"},
        {"http://host:1/", "http://host:1/v1/messages"},
        {"http://host/v1/", "http://host/v1/messages"},
        {"http://v1", "http://v1/v1/messages"},
        {"http://host/anthropic", "http://host/anthropic/v1/messages"},
        {"http://host/v1beta/other", "http://host/v1beta/other/messages"},
        {"http://host/v1?a=b", "http://host/v1/messages?a=b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *url = api_url(&anthropic_api, rows[i][0]);
        assert_string_equal(url, rows[i][1]);
    }
}

TEST(test_which_models_think_on_a_budget) {
    static const char *const rows[][2] = {
        {"claude-3-7-sonnet-latest", "enabled"}, {"claude-sonnet-4-20250514", "enabled"},
        {"claude-haiku-4-5", "enabled"},         {"claude-opus-4-1-20250805", "enabled"},
        {"claude-opus-4-6", "adaptive"},         {"claude-sonnet-5", "adaptive"},
        {"another-model", "adaptive"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(json_t) request = anthropic_api.begin_request(rows[i][0], "high");
        EXPECT(contains(json_text(json_object_get(request, "thinking"), "type"), rows[i][1]), "%s",
               rows[i][0]);
    }
}

TEST(test_markup) {
    static const struct {
        const char *text;
        bool is_markup;
    } rows[] = {
        {"<｜DSML｜function_calls><｜DSML｜invoke name=\"read\"></｜DSML｜function_calls>", true},
        {"<｜tool▁calls▁begin｜>read<｜tool▁calls▁end｜>", true},
        {" <tool_call>\n{\"name\": \"read\"}\n</tool_call>\n", true},
        {"<think>hm</think>\n<tool_call>{\"name\": \"read\"}", true},
        {"```xml\n<function_calls><invoke name=\"a\"/></function_calls>\n```", true},
        {"[TOOL_CALLS][{\"name\": \"read\"}]", true},
        {"The parser mishandles <tool_call>", false},
        {"<tool_call> is the tag that Qwen uses.", false},
        {"<html></html>", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        EXPECT(markup_is_all(rows[i].text) == rows[i].is_markup, "%s", rows[i].text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_replies_in_pieces_of_any_size),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_urls),
        cmocka_unit_test(test_which_models_think_on_a_budget),
        cmocka_unit_test(test_markup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
