/* What `codex exec --json` prints. */
#include "runner/agents/codex.h"

#include "runner/agents/readonly_command.h"
#include "spec/text/text.h"

#include <string.h>

struct codex *codex_state(struct agent_stream *stream) {
    struct codex *state = stream->own;
    if (state->running)
        return state;
    struct arena *arena = stream->arena;
    GDestroyNotify free_table = (GDestroyNotify)g_hash_table_unref;
    state->running =
        arena_adopt(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), free_table);
    state->unshown =
        arena_adopt(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, json_release), free_table);
    state->refused =
        arena_adopt(arena, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref);
    state->closing = arena_adopt(arena, g_string_new(NULL), text_free_string);
    state->error = arena_adopt(arena, g_string_new(NULL), text_free_string);
    return state;
}

void codex_tell_usage(struct agent_stream *stream, struct tally total) {
    struct tally news = tally_raise(&codex_state(stream)->told, total);
    if (news.input || news.output)
        stream_emit(stream,
                    &(struct event){.type = EVENT_USAGE,
                                    .usage = {.input_tokens = news.input, .output_tokens = news.output}});
}

void codex_tell_call(struct agent_stream *stream, const char *id, enum tool kind, const char *name,
                     json_t *input) {
    const char *tool = kind == TOOL_OTHER ? name : tool_names[g_bit_nth_lsf(kind, -1)];
    stream_emit(stream, &(struct event){.type = EVENT_TOOL_CALL,
                                        .tool_call = {.id = id, .tool = tool, .name = name, .input = input}});
}

void codex_tell_command(struct agent_stream *stream, const char *id, const char *script) {
    unsigned allowed = stream->role->tools;
    enum tool kind = readonly_command_classify(script);
    g_autoptr(json_t) input = json_pack("{ss}", "command", script);
    /* A role that has the shell may look at files with it. */
    codex_tell_call(stream, id, !(allowed & kind) && allowed & TOOL_SHELL ? TOOL_SHELL : kind, "exec_command",
                    input);
}

static void start_command(struct agent_stream *stream, const char *id, json_t *item) {
    g_autofree char *script = readonly_command_unwrap(json_text(item, "command") ?: "(unknown)");
    codex_tell_command(stream, id, script);
}

/* Only paths are shown. Without the id, any two patches to one file would look like a loop. */
static void start_patch(struct agent_stream *stream, const char *id, json_t *item) {
    json_t *changes = json_object_get(item, "changes");
    g_autoptr(json_t) input = json_pack("{ss*sO*ss}", "path", json_text(json_array_get(changes, 0), "path"),
                                        "changes", changes, "patch", id);
    codex_tell_call(stream, id, TOOL_EDIT, "apply_patch", input);
}

static void start_search(struct agent_stream *stream, const char *id, json_t *item) {
    const char *query = json_text(item, "query") ?: "";
    /* The query may be known only once the search is over. */
    g_autoptr(json_t) input = json_pack("{ss}", *query ? "query" : "search", *query ? query : id);
    codex_tell_call(stream, id, TOOL_WEB, "web_search", input);
}

static void start_mcp(struct agent_stream *stream, const char *id, json_t *item) {
    g_autofree char *name =
        g_strdup_printf("mcp__%s__%s", json_text(item, "server") ?: "", json_text(item, "tool") ?: "");
    codex_tell_call(stream, id, TOOL_OTHER, name, json_object_get(item, "arguments"));
}

static void start_delegation(struct agent_stream *stream, const char *id, json_t *item) {
    codex_tell_call(stream, id, TOOL_DELEGATE, json_text(item, "tool") ?: "spawn_agent", item);
}

static const struct call_item {
    const char *type, *output;
    void (*start)(struct agent_stream *stream, const char *id, json_t *item);
} call_items[] = {
    {"command_execution", "aggregated_output", start_command},
    {"file_change", "status", start_patch},
    {"web_search", "query", start_search},
    {"mcp_tool_call", "result", start_mcp},
    {"collab_tool_call", "agents_states", start_delegation},
};

static void translate_call(struct agent_stream *stream, const struct call_item *call, json_t *item,
                           bool completed) {
    struct codex *state = codex_state(stream);
    const char *id = json_text(item, "id") ?: "", *status = json_text(item, "status") ?: "completed";
    if (g_hash_table_add(state->running, g_strdup(id))) {
        g_string_truncate(state->closing, 0);
        call->start(stream, id, item);
    }
    if (!completed)
        return;
    g_hash_table_remove(state->running, id);
    const json_t *error = json_object_get(item, "error");
    const json_t *result = json_is_object(error) ? error : json_object_get(item, call->output);
    g_autoptr(GString) output = g_string_new(NULL);
    if (result)
        json_append_plain(output, result);
    stream_emit(stream, &(struct event){.type = EVENT_TOOL_RESULT,
                                        .tool_result = {.id = id,
                                                        .output = output->str,
                                                        .error = !g_str_equal(status, "completed")}});
}

static bool translate_item(struct agent_stream *stream, json_t *item, bool completed) {
    const char *type = json_text(item, "type") ?: "";
    for (size_t i = 0; i < G_N_ELEMENTS(call_items); i++) {
        if (g_str_equal(type, call_items[i].type)) {
            translate_call(stream, &call_items[i], item, completed);
            return true;
        }
    }
    if (!g_str_equal(type, "agent_message"))
        return g_str_equal(type, "reasoning") || g_str_equal(type, "todo_list");
    if (completed) {
        const GString *text = g_string_assign(codex_state(stream)->closing, json_text(item, "text") ?: "");
        stream_emit(stream, &(struct event){.type = EVENT_MESSAGE, .message.text = text->str});
    }
    return true;
}

/* There is only text, as in "unexpected status 401" or "last status: 429". */
static int status_in(const char *message) {
    const char *at = strstr(message, " status");
    if (!at)
        return 0;
    at += strlen(" status");
    at += strspn(at, ": ");
    return strspn(at, "0123456789") == 3 ? (int)g_ascii_strtoll(at, NULL, 10) : 0;
}

/* It may be only the notice of a retry. */
static bool translate_error(struct agent_stream *stream, const char *message) {
    struct codex *state = codex_state(stream);
    g_string_assign(state->error, message);
    if (g_str_has_prefix(message, "Reconnecting"))
        g_string_truncate(state->closing, 0);
    return stream_provider_fault(stream, status_in(message), message, 0);
}

static void translate_failure(struct agent_stream *stream, const char *message) {
    if (!g_str_equal(message, codex_state(stream)->error->str))
        translate_error(stream, message);
    if (strstr(message, "max_output_tokens"))
        stream_cut_off(stream, "its answer was cut off by the limit on output tokens");
    else
        stream_fail(stream, "%s", message);
}

static void translate_completion(struct agent_stream *stream, const json_t *usage) {
    codex_tell_usage(
        stream, (struct tally){tally_tokens(usage, "input_tokens"), tally_tokens(usage, "output_tokens")});
    stream_emit(stream,
                &(struct event){.type = EVENT_ANSWER, .answer.text = codex_state(stream)->closing->str});
}

bool codex_translate(struct agent_stream *stream, json_t *line) {
    struct codex *state = codex_state(stream);
    const char *type = json_text(line, "type") ?: "";
    if (g_str_has_prefix(type, "item."))
        return translate_item(stream, json_object_get(line, "item"), g_str_equal(type, "item.completed"));
    if (g_str_equal(type, "error"))
        return translate_error(stream, json_text(line, "message") ?: "");
    if (g_str_equal(type, "thread.started") && !state->thread)
        state->thread = arena_string(stream->arena, json_text(line, "thread_id"));
    bool completed = g_str_equal(type, "turn.completed");
    if (!completed && !g_str_equal(type, "turn.failed"))
        return g_str_equal(type, "turn.started");
    state->ended = true;
    stream_poll(stream); /* so that what only the log has comes before the end */
    if (completed)
        translate_completion(stream, json_object_get(line, "usage"));
    else
        translate_failure(stream, json_text(json_object_get(line, "error"), "message") ?: "its turn failed");
    return true;
}

void codex_finish(struct agent_stream *stream) {
    codex_tell_refused(stream);
    if (!codex_state(stream)->ended)
        stream_stop_short(stream, "ended before its turn did");
}
