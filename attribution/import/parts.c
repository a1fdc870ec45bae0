#include "attribution/import/parts.h"

#include "attribution/import/tool_kinds.h"

#include <string.h>

enum { LATEST_TASK = 100 /* the step by which a group chat has been given its task */ };

const json_t *chat_messages(const json_t *document) {
    const json_t *list = json_is_array(document) ? document : json_object_get(document, "messages");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *message = json_array_get(list, i);
        if (json_text(message, "role") &&
            (json_object_get(message, "content") || json_object_get(message, "tool_calls")))
            return list;
    }
    return NULL;
}

const char *chat_role(const json_t *message) {
    static const char *const roles[][2] = {
        {"assistant", "assistant"}, {"user", "user"},     {"human", "user"},      {"tool", "tool"},
        {"function", "tool"},       {"system", "system"}, {"developer", "system"}};
    g_autofree char *word = g_strdup(json_text(message, "role"));
    for (size_t i = 0; word && i < G_N_ELEMENTS(roles); i++)
        if (g_ascii_strcasecmp(g_strstrip(word), roles[i][0]) == 0)
            return roles[i][1];
    return json_text(message, "role");
}

const char *chat_agent(const json_t *message) {
    const char *name = json_text(message, "name");
    return name && *name ? name : "assistant";
}

/* A picture or a file is named by its type, since its bytes would only drown the words. */
static void append_part(GString *out, const json_t *part) {
    const char *text = json_text(part, "text") ?: json_text(part, "refusal");
    const char *type = json_text(part, "type");
    if (out->len)
        g_string_append_c(out, '\n');
    if (text)
        g_string_append(out, text);
    else if (type && (strstr(type, "image") || strstr(type, "audio") || json_object_get(part, "source") ||
                      json_object_get(part, "file") || json_object_get(part, "file_data")))
        g_string_append_printf(out, "[%s]", type);
    else
        json_append_plain(out, part);
}

/* Borrowed from `content` where that is a string, else from *owner. */
static const char *text_of(const json_t *content, char **owner) {
    if (!content || json_is_null(content) || json_is_string(content))
        return json_string_value(content) ?: "";
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(content); i++)
        append_part(text, json_array_get(content, i));
    if (!json_is_array(content))
        append_part(text, content);
    return *owner = g_string_free(text, false);
}

void import_text(struct trace *trace, struct step step, const json_t *content) {
    g_autofree char *owner = NULL;
    step.text = text_of(content, &owner);
    if (*step.text)
        trace_add(trace, step);
}

/* Group chats show the other agents as named users. Whoever set the task is taken for the person. */
static bool is_another_agent(const struct trace *trace, const char *name) {
    for (int i = 0; name && *name && *trace->task && i < MIN(trace_length(trace), LATEST_TASK); i++)
        if (trace_step(trace, i)->text == trace->task)
            return g_strcmp0(trace_step(trace, i)->agent, name) != 0;
    return false;
}

void import_user_text(struct trace *trace, const json_t *message, const json_t *content, gint64 at) {
    const char *name = json_text(message, "name");
    enum step_kind kind = is_another_agent(trace, name) ? STEP_MESSAGE : STEP_INSTRUCTION;
    int index = trace_length(trace);
    import_text(trace, (struct step){.at = at, .kind = kind, .agent = name}, content);
    if (!*trace->task && trace_length(trace) > index)
        trace->task = trace_step(trace, index)->text;
}

void import_call(struct trace *trace, const json_t *call, const json_t *id, const char *agent, gint64 at) {
    json_t *input = json_object_get(call, "arguments") ?: json_object_get(call, "input");
    g_autoptr(json_t) parsed =
        json_is_string(input) ? json_parse(json_string_value(input), json_string_length(input), NULL) : NULL;
    g_autofree char *owner = NULL;
    struct event event = {.type = EVENT_TOOL_CALL,
                          .seq = at,
                          .tool_call = {.id = text_of(id, &owner),
                                        .name = json_text(call, "name") ?: "",
                                        .input = parsed ?: input}};
    event.tool_call.tool = tool_kind_of(event.tool_call.name, event.tool_call.input);
    trace_add_event(trace, &event, agent);
}

void import_result(struct trace *trace, const json_t *content, const json_t *id, bool failed, gint64 at) {
    g_autofree char *id_owner = NULL, *output_owner = NULL;
    struct event event = {.type = EVENT_TOOL_RESULT,
                          .seq = at,
                          .tool_result = {.id = text_of(id, &id_owner),
                                          .output = text_of(content, &output_owner),
                                          .error = failed}};
    trace_add_event(trace, &event, NULL);
}
