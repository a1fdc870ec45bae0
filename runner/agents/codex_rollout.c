/* The log that Codex keeps of a thread. A call is told from here only if it ended without becoming an item on
 * stdout, which the log itself shows; so it never matters which of the two is read first. */
#include "runner/agents/codex.h"

#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>

static const char *const shown_items[] = {"CommandExecution", "FileChange",          "WebSearch",
                                          "McpToolCall",      "CollabAgentToolCall", NULL};
static const char *const bookkeeping[] = {"update_plan",
                                          "wait",
                                          "sleep",
                                          "tool_search",
                                          "list_agent_models",
                                          "list_agents",
                                          "wait_agent",
                                          "get_goal",
                                          "create_goal",
                                          "update_goal",
                                          "request_user_input",
                                          "request_user_input_async",
                                          "send_message_to_user_async",
                                          NULL};
static const char *const delegating[] = {"spawn_agent",     "followup_task", "send_message", "send_input",
                                         "interrupt_agent", "resume_agent",  "close_agent",  NULL};

static char *find_in_day(const struct codex *state, GDateTime *day) {
    g_autofree char *date = g_date_time_format(day, "%Y/%m/%d");
    g_autofree char *path = g_build_filename(state->home, "sessions", date, NULL);
    g_autofree char *ending = g_strdup_printf("-%s.jsonl", state->thread);
    g_autoptr(DIR) folder = files_list(AT_FDCWD, path);
    for (const struct dirent *entry; folder && (entry = files_next(folder));)
        if (g_str_has_suffix(entry->d_name, ending))
            return g_build_filename(path, entry->d_name, NULL);
    return NULL;
}

/* It files the log under the date in its own time zone. */
char *codex_find_rollout(struct agent_stream *stream) {
    const struct codex *state = codex_state(stream);
    if (!state->home || !state->thread)
        return NULL;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    char *path = NULL;
    for (int days = -1; days <= 1 && !path; days++) {
        g_autoptr(GDateTime) day = g_date_time_add_days(now, days);
        path = find_in_day(state, day);
    }
    return path;
}

static bool is_script(const json_t *call) {
    return g_strcmp0(json_text(call, "name"), "exec") == 0;
}

/* 0 for a call that acts on nothing. A script with no item to show for it computed, or had a patch refused.
 */
static unsigned kind_of(const char *name, const json_t *input) {
    const char *script = json_string_value(input) ?: "", *typed = json_text(input, "chars") ?: "";
    if (g_str_equal(name, "exec") && strstr(script, "tools.apply_patch("))
        return TOOL_EDIT;
    if (g_str_equal(name, "exec"))
        return strstr(script, "tools.write_stdin(") || strstr(script, "tools.update_plan(") ? 0 : TOOL_READ;
    if (g_str_equal(name, "write_stdin")) /* with nothing to type, it waits for more output */
        return *typed && !g_str_equal(typed, "\x03") ? TOOL_SHELL : 0;
    if (g_str_equal(name, "apply_patch"))
        return TOOL_EDIT;
    if (g_str_equal(name, "view_image"))
        return TOOL_READ;
    if (text_index(delegating, name) >= 0)
        return TOOL_DELEGATE;
    return text_index(bookkeeping, name) >= 0 ? 0 : TOOL_OTHER;
}

static json_t *input_of(const json_t *call) {
    const char *arguments = json_text(call, "arguments");
    return arguments ? json_parse(arguments, strlen(arguments), NULL)
                     : json_incref(json_object_get(call, "input"));
}

/* Less the header with times and serial numbers, which would make each result look new. */
static char *output_of(const json_t *payload) {
    const json_t *output = json_object_get(payload, "output");
    g_autoptr(GString) text = g_string_new(json_string_value(output));
    for (size_t i = 0; i < json_array_size(output); i++)
        g_string_append(text, json_text(json_array_get(output, i), "text") ?: "");
    if (strstr(text->str, "\nProcess running with session ID ") || strstr(text->str, "\"session_id\":") ||
        g_str_has_prefix(text->str, "Script running"))
        return NULL; /* its item has started, and will complete later */
    const char *body = strstr(text->str, "\nOutput:\n");
    return g_strdup(body ? body + strlen("\nOutput:\n") : text->str);
}

static void tell_unshown(struct agent_stream *stream, const char *id, const json_t *call,
                         const char *output) {
    const char *name = json_text(call, "name") ?: "";
    g_autoptr(json_t) input = input_of(call);
    unsigned kind = kind_of(name, input), allowed = stream->role->tools;
    bool is_command = g_str_equal(name, "exec_command");
    if (!kind)
        return;
    if (is_command)
        codex_tell_command(stream, id, json_text(input, "cmd") ?: "");
    else if (is_script(call) && kind == TOOL_READ && !(allowed & TOOL_READ) && allowed & TOOL_SHELL)
        codex_tell_call(stream, id, TOOL_SHELL, name, input);
    else
        codex_tell_call(stream, id, kind, name, input);
    bool refused = is_command || kind == TOOL_EDIT || g_str_has_prefix(output, "unsupported call");
    stream_emit(stream, &(struct event){.type = EVENT_TOOL_RESULT,
                                        .tool_result = {.id = id, .output = output, .error = refused}});
    if (is_command && g_str_has_prefix(output, "bwrap: "))
        stream_fail(stream, "its own sandbox cannot start here: %s", output);
}

static void end_call(struct agent_stream *stream, const char *id, const json_t *payload) {
    const struct codex *state = codex_state(stream);
    const json_t *call = g_hash_table_lookup(state->unshown, id);
    g_autofree char *output = call ? output_of(payload) : NULL;
    if (output)
        tell_unshown(stream, id, call, output);
    g_hash_table_remove(state->unshown, id);
}

static gboolean holds_script(G_GNUC_UNUSED void *id, void *call, G_GNUC_UNUSED void *data) {
    return is_script(call);
}

/* The calls that a script makes have ids of their own. */
static void note_item(const struct codex *state, const json_t *item) {
    if (text_index(shown_items, json_text(item, "type")) >= 0 &&
        !g_hash_table_remove(state->unshown, json_text(item, "id") ?: ""))
        g_hash_table_foreach_remove(state->unshown, holds_script, NULL);
}

void codex_translate_rollout(struct agent_stream *stream, json_t *line) {
    struct codex *state = codex_state(stream);
    json_t *payload = json_object_get(line, "payload");
    const char *type = json_text(payload, "type") ?: "", *id = json_text(payload, "call_id") ?: "";
    state->has_rollout = true;
    stream_version(stream, VERSION_OF_PROGRAM, json_text(payload, "cli_version"));
    if (g_strcmp0(json_text(line, "type"), "token_usage_record") == 0) {
        stream_version(stream, VERSION_OF_MODEL, json_text(payload, "model"));
        state->logged.input += tally_tokens(json_object_get(payload, "usage"), "input_tokens");
        state->logged.output += tally_tokens(json_object_get(payload, "usage"), "output_tokens");
        codex_tell_usage(stream, state->logged);
    } else if (g_strcmp0(json_text(line, "type"), "compacted") == 0) {
        stream_emit(stream, &(struct event){.type = EVENT_COMPACTION,
                                            .compaction.text = json_text(payload, "message")});
    } else if (g_str_equal(type, "function_call") || g_str_equal(type, "custom_tool_call")) {
        g_hash_table_insert(state->unshown, g_strdup(id), json_incref(payload));
    } else if (g_str_equal(type, "function_call_output") || g_str_equal(type, "custom_tool_call_output")) {
        end_call(stream, id, payload);
    } else if (g_str_equal(type, "item_completed")) {
        note_item(state, json_object_get(payload, "item"));
    }
}

void codex_overhear(struct agent_stream *stream, enum channel channel, const char *line) {
    static const char mark[] = " codex_core::tools::router: error=", unknown[] = "unsupported call: ";
    const struct codex *state = codex_state(stream);
    const char *error = channel == CHANNEL_ERR && !state->has_rollout ? strstr(line, mark) : NULL;
    if (!error)
        return;
    error += strlen(mark);
    if (g_str_has_prefix(error, "patch rejected"))
        g_ptr_array_add(state->refused, g_strdup("apply_patch"));
    else if (g_str_has_prefix(error, unknown))
        g_ptr_array_add(state->refused, g_strdup(error + strlen(unknown)));
}

void codex_tell_refused(struct agent_stream *stream) {
    const struct codex *state = codex_state(stream);
    for (guint i = 0; !state->has_rollout && i < state->refused->len; i++) {
        g_autofree char *id = g_strdup_printf("refused_%u", i);
        g_autoptr(json_t) call = json_pack("{ss}", "name", (const char *)state->refused->pdata[i]);
        tell_unshown(stream, id, call, "unsupported call");
    }
}
