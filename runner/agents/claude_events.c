/* What Claude Code prints: every call before it runs, and at the end a `result`. */
#include "runner/agents/claude.h"

#include "spec/text/text.h"

static struct claude *state_of(struct agent_stream *stream) {
    struct claude *state = stream->own;
    if (state->replies)
        return state;
    GString **texts[] = {&state->streaming, &state->text, &state->carried, &state->text_id,
                         &state->api_error};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = arena_adopt(stream->arena, g_string_new(NULL), text_free_string);
    state->replies = arena_adopt(stream->arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                 (GDestroyNotify)g_hash_table_unref);
    return state;
}

static bool is(const json_t *object, const char *key, const char *text) {
    return g_strcmp0(json_text(object, key), text) == 0;
}

/* `cost` is of the whole run so far, if it is a number. */
static void tell_usage(struct agent_stream *stream, struct tally total, const json_t *cost) {
    struct claude *state = stream->own;
    struct tally news = tally_raise(&state->told, total);
    struct event event = {.type = EVENT_USAGE,
                          .usage = {.input_tokens = news.input,
                                    .output_tokens = news.output,
                                    .cost.amount = CLAMP(json_number_value(cost) - state->cost, 0, 1e9),
                                    .cost.known = json_is_number(cost)}};
    state->cost += event.usage.cost.amount;
    if (news.input || news.output || event.usage.cost.known)
        stream_emit(stream, &event);
}

/* A reply's usage comes again with each of its blocks, and is complete only at its end. */
static void count_reply(struct agent_stream *stream, const char *id, const json_t *usage) {
    struct claude *state = stream->own;
    struct tally *reply = g_hash_table_lookup(state->replies, id);
    if (!reply) {
        reply = ARENA_NEW(stream->arena, struct tally, 1);
        g_hash_table_insert(state->replies, g_strdup(id), reply);
    }
    gint64 input = tally_tokens(usage, "input_tokens") + tally_tokens(usage, "cache_read_input_tokens") +
                   tally_tokens(usage, "cache_creation_input_tokens");
    struct tally news = tally_raise(reply, (struct tally){input, tally_tokens(usage, "output_tokens")});
    state->seen.input += news.input;
    state->seen.output += news.output;
    tell_usage(stream, state->seen, NULL);
}

/* Unlike `usage`, `modelUsage` includes the subagents. */
static void count_run(struct agent_stream *stream, const json_t *result) {
    struct tally total = {0};
    const char *model;
    json_t *models = json_object_get(result, "modelUsage"), *usage;
    json_object_foreach(models, model, usage) {
        total.input += tally_tokens(usage, "inputTokens") + tally_tokens(usage, "cacheReadInputTokens") +
                       tally_tokens(usage, "cacheCreationInputTokens");
        total.output += tally_tokens(usage, "outputTokens");
    }
    tell_usage(stream, total, json_object_get(result, "total_cost_usd"));
}

static void translate_call(struct agent_stream *stream, const json_t *block) {
    struct claude *state = stream->own;
    const char *name = json_text(block, "name") ?: "";
    g_string_truncate(state->text, 0);
    g_string_truncate(state->carried, 0);
    /* The description is for people, and a new one must not make the same command look new. */
    json_t *input = json_object_get(block, "input");
    if (toolset_kind(claude_tools, name) == TOOL_SHELL)
        json_object_del(input, "description");
    toolset_call(&state->toolset, stream, claude_tools,
                 (struct tool_call){.id = json_text(block, "id"), .name = name, .input = input});
}

static void translate_text(struct agent_stream *stream, const json_t *line, const char *id,
                           const char *text) {
    struct claude *state = stream->own;
    if (!json_text(line, "parent_tool_use_id")) {
        if (!g_str_equal(state->text_id->str, id))
            g_string_truncate(state->text, 0);
        g_string_assign(state->text_id, id);
        g_string_append(state->text, text);
    }
    stream_emit(stream, &(struct event){.type = EVENT_MESSAGE, .message.text = text});
}

static bool translate_reply(struct agent_stream *stream, const json_t *line) {
    struct claude *state = stream->own;
    const json_t *message = json_object_get(line, "message"), *content = json_object_get(message, "content");
    const char *id = json_text(message, "id") ?: "";
    if (json_flag(line, "is_api_error_message") || is(message, "model", "<synthetic>")) {
        g_string_assign(state->api_error, json_text(line, "error") ?: "");
        return false;
    }
    state->replied = true;
    stream_version(stream, VERSION_OF_MODEL, json_text(message, "model"));
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i);
        if (is(block, "type", "tool_use"))
            translate_call(stream, block);
        else if (is(block, "type", "text"))
            translate_text(stream, line, id, json_text(block, "text") ?: "");
    }
    count_reply(stream, id, json_object_get(message, "usage"));
    return json_is_array(content);
}

static void translate_tool_result(struct agent_stream *stream, const json_t *block) {
    const json_t *content = json_object_get(block, "content");
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *part = json_array_get(content, i);
        g_string_append(g_string_append(joined, i ? "\n" : ""), json_text(part, "text") ?: "[not text]");
    }
    toolset_result(&((struct claude *)stream->own)->toolset, stream,
                   (struct tool_result){.id = json_text(block, "tool_use_id"),
                                        .output = json_string_value(content) ?: joined->str,
                                        .error = json_flag(block, "is_error")});
}

/* When the CLI asks for the rest of a reply that was cut off, its result holds only that rest. */
static bool translate_user(struct agent_stream *stream, const json_t *line) {
    struct claude *state = stream->own;
    const json_t *content = json_object_get(json_object_get(line, "message"), "content");
    if (json_flag(line, "isSynthetic") && !json_text(line, "parent_tool_use_id")) {
        if (state->reply_whole)
            g_string_truncate(state->carried, 0);
        else
            g_string_append(state->carried, state->text->str);
        g_string_truncate(state->text, 0);
    }
    bool understood = false;
    for (size_t i = 0; i < json_array_size(content); i++) {
        if (is(json_array_get(content, i), "type", "tool_result")) {
            translate_tool_result(stream, json_array_get(content, i));
            understood = true;
        }
    }
    return understood;
}

/* Every piece comes again in a whole message. Only the final count of tokens does not. */
static bool translate_partial(struct agent_stream *stream, const json_t *line) {
    struct claude *state = stream->own;
    const json_t *event = json_object_get(line, "event"), *delta = json_object_get(event, "delta");
    if (is(event, "type", "message_start")) {
        g_string_assign(state->streaming, json_text(json_object_get(event, "message"), "id") ?: "");
        state->reply_whole = false;
    } else if (is(event, "type", "message_delta")) {
        state->reply_whole = is(delta, "stop_reason", "end_turn");
        count_reply(stream, json_text(line, "api_message_id") ?: state->streaming->str,
                    json_object_get(event, "usage"));
    }
    return true;
}

static bool translate_system(struct agent_stream *stream, const json_t *line) {
    stream_version(stream, VERSION_OF_PROGRAM, json_text(line, "claude_code_version"));
    if (is(line, "subtype", "compact_boundary")) {
        stream_emit(stream, &(struct event){.type = EVENT_COMPACTION});
        return true;
    }
    if (!is(line, "subtype", "api_retry"))
        return is(line, "subtype", "status") || is(line, "subtype", "thinking_tokens") ||
               is(line, "subtype", "task_progress");
    int status = stream_status_in(line, "error_status");
    const char *text =
        !status && is(line, "error", "unknown") ? "connection error" : json_text(line, "error");
    double delay = CLAMP(json_number_value(json_object_get(line, "retry_delay_ms")), 0, 1e9);
    return stream_provider_fault(stream, status, text, (gint64)(delay * G_TIME_SPAN_MILLISECOND));
}

static void translate_failure(struct agent_stream *stream, const json_t *result) {
    const char *word = ((const struct claude *)stream->own)->api_error->str;
    const char *first_error = json_string_value(json_array_get(json_object_get(result, "errors"), 0));
    const char *text = first_error ?: json_text(result, "result");
    if (!text || !*text)
        text = json_text(result, "terminal_reason") ?: "reported an error";
    int status = stream_status_in(result, "api_error_status");
    if (g_str_equal(word, "max_output_tokens"))
        stream_cut_off(stream, "its answer was cut off by the limit on output tokens");
    else if ((status || *word) && !stream_provider_fault(stream, status, text, 0))
        stream_provider_fault(stream, status, word, 0);
    stream_fail(stream, "%s", text);
}

/* An error of the API has the subtype `success` too. */
static bool translate_result(struct agent_stream *stream, const json_t *line) {
    struct claude *state = stream->own;
    const json_t *structured = json_object_get(line, "structured_output");
    state->ended = true;
    count_run(stream, line);
    if (!json_is_false(json_object_get(line, "is_error")) ||
        (json_text(line, "terminal_reason") && !is(line, "terminal_reason", "completed"))) {
        translate_failure(stream, line);
        return true;
    }
    if (structured && !json_is_null(structured))
        json_append_plain(g_string_truncate(state->carried, 0), structured);
    else
        g_string_append(state->carried, json_text(line, "result") ?: "");
    if (state->replied) /* else it is the CLI that speaks, as after a /command */
        stream_emit(stream, &(struct event){.type = EVENT_ANSWER, .answer.text = state->carried->str});
    g_string_truncate(state->carried, 0);
    return true;
}

bool claude_translate(struct agent_stream *stream, json_t *line) {
    static const struct {
        const char *type;
        bool (*translate)(struct agent_stream *stream, const json_t *line);
    } types[] = {{"stream_event", translate_partial},
                 {"assistant", translate_reply},
                 {"user", translate_user},
                 {"system", translate_system},
                 {"result", translate_result}};
    state_of(stream);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (is(line, "type", types[i].type))
            return types[i].translate(stream, line);
    return is(line, "type", "tool_progress");
}

void claude_finish(struct agent_stream *stream) {
    if (!state_of(stream)->ended)
        stream_stop_short(stream, "ended without a result");
}
