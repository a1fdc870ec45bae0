/* Message lists of Anthropic's Messages API. One with nothing but text is read as OpenAI's, to the same end.
 */
#include "attribution/import/parts.h"

static bool is_call(const char *type) {
    return g_str_has_suffix(type, "tool_use");
}

static bool is_result(const char *type) {
    return g_str_has_suffix(type, "tool_result");
}

static bool has_own_block(const json_t *message) {
    const json_t *blocks = json_object_get(message, "content");
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const char *type = json_text(json_array_get(blocks, i), "type") ?: "";
        if (is_call(type) || is_result(type) || g_str_has_suffix(type, "thinking"))
            return true;
    }
    return false;
}

static const json_t *find_messages(const json_t *document) {
    const json_t *messages = chat_messages(document);
    bool own = false;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        if (json_array_size(json_object_get(message, "tool_calls")))
            return NULL;
        own = own || has_own_block(message);
    }
    return own || json_object_get(document, "system") ? messages : NULL;
}

/* It is no message, so it shares the first one's position. */
static void read_head(struct trace *trace, const json_t *document) {
    import_text(trace, (struct step){.kind = STEP_INSTRUCTION}, json_object_get(document, "system"));
}

static void read_block(struct trace *trace, const json_t *message, const json_t *block, gint64 at) {
    const char *type = json_text(block, "type") ?: "", *role = chat_role(message);
    struct step said = {.at = at, .kind = STEP_MESSAGE, .agent = chat_agent(message)};
    if (is_call(type)) {
        import_call(trace, block, json_object_get(block, "id"), said.agent, at);
    } else if (is_result(type)) {
        import_result(trace, json_object_get(block, "content"), json_object_get(block, "tool_use_id"),
                      json_flag(block, "is_error"), at);
    } else if (g_str_has_suffix(type, "thinking")) {
        said.thought = true;
        import_text(trace, said, json_object_get(block, "thinking"));
    } else if (g_str_equal(type, "compaction")) {
        said.kind = STEP_COMPACTION;
        trace_add(trace, said);
    } else if (g_str_equal(role, "user")) {
        import_user_text(trace, message, block, at);
    } else {
        import_text(trace,
                    g_str_equal(role, "system") ? (struct step){.at = at, .kind = STEP_INSTRUCTION} : said,
                    block);
    }
}

static const char *read_message(struct trace *trace, const json_t *message, gint64 at) {
    const json_t *content = json_object_get(message, "content");
    if (!json_text(message, "role"))
        return "has no `role`";
    for (size_t i = 0; i < json_array_size(content); i++)
        read_block(trace, message, json_array_get(content, i), at);
    if (!json_is_array(content))
        read_block(trace, message, content, at);
    return NULL;
}

const struct importer anthropic_importer = {.name = "anthropic",
                                            .find_messages = find_messages,
                                            .read_head = read_head,
                                            .read_message = read_message,
                                            .ends_in_answer = true};
