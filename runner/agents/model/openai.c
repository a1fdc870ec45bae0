/* OpenAI's Chat Completions, as it and the many servers that imitate it speak it. */
#include "runner/agents/model/api.h"

/* Only calls have an index on the wire. */
enum { TEXT_INDEX = -1, THINKING_INDEX = -2 };

static json_t *begin_request(const char *model, const char *effort) {
    return json_pack("{s:s*, s:s*, s:b, s:{s:b}}", "model", model, "reasoning_effort",
                     g_strcmp0(effort, "off") == 0 ? "none" : effort, "stream", true, "stream_options",
                     "include_usage", true);
}

static json_t *describe_tool(const char *name, const char *description, json_t *schema) {
    return json_pack("{s:s, s:{s:s, s:s, s:O}}", "type", "function", "function", "name", name, "description",
                     description, "parameters", schema);
}

static void read_text(struct reply *reply, enum block_kind kind, gint64 index, const char *text) {
    if (text && *text)
        reply_append(reply, (reply_find(reply, index) ?: reply_add(reply, kind, index))->text, text);
}

/* Some servers give every call the same index, or none, so a new id also starts a new call. */
static void read_call(struct reply *reply, const json_t *piece) {
    const json_t *function = json_object_get(piece, "function");
    const char *id = json_text(piece, "id") ?: "";
    gint64 index = MAX(json_count(piece, "index"), 0);
    struct block *call = reply_find(reply, index);
    if (!call || (*id && call->id->len && !g_str_equal(id, call->id->str)))
        call = reply_add(reply, BLOCK_CALL, index);
    if (!call->id->len)
        reply_append(reply, call->id, id);
    if (!call->name->len)
        reply_append(reply, call->name, json_text(function, "name"));
    const json_t *arguments = json_object_get(function, "arguments");
    g_autoptr(GString) text = g_string_new(NULL);
    if (json_is_string(arguments) || json_is_object(arguments))
        json_append_plain(text, arguments);
    reply_append(reply, call->text, text->str);
    reply_keep(reply, call, json_object_get(piece, "extra_content")); /* Gemini's thought signature */
}

static void read_stop(struct reply *reply, const char *reason) {
    if (!reason || !*reason || reply->stop == REPLY_REFUSED)
        return;
    if (g_str_equal(reason, "content_filter"))
        reply->stop = REPLY_REFUSED;
    else if (g_str_equal(reason, "stop") || g_str_equal(reason, "tool_calls") ||
             g_str_has_prefix(reason, "eos"))
        reply->stop = REPLY_FINISHED;
    else
        reply->stop = REPLY_CUT_OFF; /* "length", or a server's own word for giving up, such as "abort" */
}

static void read_event(struct reply *reply, json_t *event) {
    const json_t *choice = json_array_get(json_object_get(event, "choices"), 0);
    const json_t *delta = json_object_get(choice, "delta"), *calls = json_object_get(delta, "tool_calls");
    if (!reply->model && json_string_length(json_object_get(event, "model")))
        reply->model = g_strdup(json_text(event, "model"));
    read_text(reply, BLOCK_THINKING, THINKING_INDEX, json_text(delta, "reasoning_content"));
    read_text(reply, BLOCK_TEXT, TEXT_INDEX, json_text(delta, "content"));
    read_text(reply, BLOCK_TEXT, TEXT_INDEX, json_text(delta, "refusal"));
    if (json_string_length(json_object_get(delta, "refusal")))
        reply->stop = REPLY_REFUSED;
    for (size_t i = 0; i < json_array_size(calls) && !reply->defect; i++)
        read_call(reply, json_array_get(calls, i));
    read_stop(reply, json_text(choice, "finish_reason"));
    reply_count(reply, &reply->input_tokens, json_object_get(event, "usage"), "prompt_tokens");
    reply_count(reply, &reply->output_tokens, json_object_get(event, "usage"), "completion_tokens");
}

/* Servers refuse a history with arguments that are not JSON. */
static json_t *recall_call(const struct block *call) {
    g_autoptr(json_t) arguments = block_arguments(call);
    return json_pack("{s:s, s:s, s:{s:s, s:s}, s:O*}", "id", call->id->str, "type", "function", "function",
                     "name", call->name->str, "arguments",
                     arguments && call->text->len ? call->text->str : "{}", "extra_content", call->verbatim);
}

/* A server that sends `reasoning_content`, as DeepSeek's does, needs it back to go on after a call. */
static json_t *recall(const struct reply *reply) {
    g_autofree char *text = reply_join(reply, BLOCK_TEXT), *thinking = reply_join(reply, BLOCK_THINKING);
    json_t *calls = reply_has_calls(reply) ? json_array() : NULL;
    for (guint i = 0; i < reply->blocks->len; i++) {
        const struct block *block = reply->blocks->pdata[i];
        if (block->kind == BLOCK_CALL)
            json_array_append_new(calls, recall_call(block));
    }
    return json_pack("{s:s, s:s, s:s*, s:o*}", "role", "assistant", "content", text, "reasoning_content",
                     *thinking ? thinking : NULL, "tool_calls", calls);
}

static void add_result(json_t *messages, const char *id, const char *output, G_GNUC_UNUSED bool failed) {
    json_array_append_new(
        messages, json_pack("{s:s, s:s, s:s}", "role", "tool", "tool_call_id", id, "content", output));
}

const struct api openai_api = {.name = "openai",
                               .default_url = "https://api.openai.com",
                               .path = "/chat/completions",
                               .key_header = "Authorization: Bearer ",
                               .fixed_header = "Accept: text/event-stream, application/json",
                               .begin_request = begin_request,
                               .describe_tool = describe_tool,
                               .read_event = read_event,
                               .recall = recall,
                               .add_result = add_result};
