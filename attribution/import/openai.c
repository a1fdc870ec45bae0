/* Message lists of OpenAI's Chat Completions, and item lists of its Responses. */
#include "attribution/import/parts.h"

static const json_t *find_messages(const json_t *document) {
    return chat_messages(document) ?: chat_messages(json_object_get(document, "input"));
}

static void read_assistant(struct trace *trace, const json_t *message, gint64 at) {
    struct step said = {.at = at, .kind = STEP_MESSAGE, .agent = chat_agent(message), .thought = true};
    import_text(trace, said, json_object_get(message, "reasoning_content"));
    said.thought = false;
    import_text(trace, said, json_object_get(message, "content"));
    import_text(trace, said, json_object_get(message, "refusal"));
    const json_t *calls = json_object_get(message, "tool_calls");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const json_t *inner = json_object_get(call, "function") ?: json_object_get(call, "custom");
        import_call(trace, inner ?: call, json_object_get(call, "id"), said.agent, at);
    }
    const json_t *legacy_call = json_object_get(message, "function_call");
    if (json_is_object(legacy_call))
        import_call(trace, legacy_call, NULL, said.agent, at);
}

/* Items of other types, such as a hosted tool's, keep their positions and make no step. */
static void read_item(struct trace *trace, const json_t *item, const char *type, gint64 at) {
    const json_t *id = json_object_get(item, "call_id");
    if (g_str_equal(type, "function_call") || g_str_equal(type, "custom_tool_call"))
        import_call(trace, item, id, "assistant", at);
    else if (g_str_equal(type, "function_call_output") || g_str_equal(type, "custom_tool_call_output"))
        import_result(trace, json_object_get(item, "output"), id, false, at);
    else if (g_str_equal(type, "compaction"))
        trace_add(trace, (struct step){.at = at, .kind = STEP_COMPACTION, .agent = "assistant"});
    else if (g_str_equal(type, "reasoning"))
        import_text(trace,
                    (struct step){.at = at, .kind = STEP_MESSAGE, .agent = "assistant", .thought = true},
                    json_object_get(item, "summary"));
}

static const char *read_message(struct trace *trace, const json_t *message, gint64 at) {
    const char *role = chat_role(message), *type = json_text(message, "type");
    const json_t *content = json_object_get(message, "content");
    if (!role && !type)
        return "has no `role`";
    if (!role)
        read_item(trace, message, type, at);
    else if (g_str_equal(role, "assistant"))
        read_assistant(trace, message, at);
    else if (g_str_equal(role, "user"))
        import_user_text(trace, message, content, at);
    else if (g_str_equal(role, "tool"))
        import_result(trace, content, json_object_get(message, "tool_call_id"),
                      json_flag(message, "is_error"), at);
    else if (g_str_equal(role, "system"))
        import_text(trace, (struct step){.at = at, .kind = STEP_INSTRUCTION}, content);
    else /* some frameworks put the speaker there */
        import_text(
            trace, (struct step){.at = at, .kind = STEP_MESSAGE, .agent = json_text(message, "name") ?: role},
            content);
    return NULL;
}

const struct importer openai_importer = {
    .name = "openai", .find_messages = find_messages, .read_message = read_message, .ends_in_answer = true};
