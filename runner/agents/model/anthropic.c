/* Anthropic's Messages. */
#include "runner/agents/model/api.h"

#include <string.h>

enum { USUAL_MAX_TOKENS = 32000 };

static const struct effort {
    const char *name, *level; /* ours and theirs */
    int budget, max_tokens;
} efforts[] = {
    {"minimal", "low", 1024, USUAL_MAX_TOKENS},      {"low", "low", 2048, USUAL_MAX_TOKENS},
    {"medium", "medium", 8192, USUAL_MAX_TOKENS},    {"high", "high", 16384, USUAL_MAX_TOKENS},
    {"xhigh", "xhigh", 24576, 2 * USUAL_MAX_TOKENS}, {"max", "max", 32000, 2 * USUAL_MAX_TOKENS},
};

/* Models before 4.6 know only a budget for thinking, and those after it refuse one. */
static bool thinks_on_a_budget(const char *model) {
    return model &&
           g_regex_match_simple("claude-(?:3|[a-z]+-4(?:[-.][0-5])?(?:$|@|-\\d{8}|-[a-z]))", model, 0, 0);
}

static void set_effort(json_t *request, const char *model, const struct effort *effort) {
    json_object_set_new(request, "max_tokens", json_integer(effort->max_tokens));
    if (thinks_on_a_budget(model)) {
        json_object_set_new(request, "thinking",
                            json_pack("{s:s, s:i}", "type", "enabled", "budget_tokens", effort->budget));
    } else {
        json_object_set_new(request, "thinking", json_pack("{s:s}", "type", "adaptive"));
        json_object_set_new(request, "output_config", json_pack("{s:s}", "effort", effort->level));
    }
}

static json_t *begin_request(const char *model, const char *effort) {
    json_t *request =
        json_pack("{s:s*, s:i, s:b}", "model", model, "max_tokens", USUAL_MAX_TOKENS, "stream", true);
    if (g_strcmp0(effort, "off") == 0)
        json_object_set_new(request, "thinking", json_pack("{s:s}", "type", "disabled"));
    for (size_t i = 0; i < G_N_ELEMENTS(efforts); i++)
        if (g_strcmp0(effort, efforts[i].name) == 0)
            set_effort(request, model, &efforts[i]);
    return request;
}

static json_t *describe_tool(const char *name, const char *description, json_t *schema) {
    return json_pack("{s:s, s:s, s:O}", "name", name, "description", description, "input_schema", schema);
}

static bool has_type(const json_t *object, const char *type) {
    return g_strcmp0(json_text(object, "type"), type) == 0;
}

/* Each count is a total so far, not an increment. */
static void read_usage(struct reply *reply, const json_t *usage) {
    reply_count(reply, &reply->input_tokens, usage, "input_tokens");
    reply_count(reply, &reply->cache_read_tokens, usage, "cache_read_input_tokens");
    reply_count(reply, &reply->cache_write_tokens, usage, "cache_creation_input_tokens");
    reply_count(reply, &reply->output_tokens, usage, "output_tokens");
}

/* A block's start and its deltas name their parts alike. */
static void extend_block(struct reply *reply, struct block *block, const json_t *part) {
    static const char *const keys[] = {
        [BLOCK_TEXT] = "text", [BLOCK_THINKING] = "thinking", [BLOCK_CALL] = "partial_json"};
    if (!block || block->kind == BLOCK_OTHER)
        return;
    reply_append(reply, block->text, json_text(part, keys[block->kind]));
    reply_append(reply, block->signature, json_text(part, "signature"));
}

static enum block_kind kind_of(const json_t *start) {
    if (has_type(start, "text"))
        return BLOCK_TEXT;
    if (has_type(start, "thinking"))
        return BLOCK_THINKING;
    return has_type(start, "tool_use") ? BLOCK_CALL : BLOCK_OTHER;
}

static void start_block(struct reply *reply, gint64 index, json_t *start) {
    struct block *block = reply_add(reply, kind_of(start), index);
    reply_append(reply, block->id, json_text(start, "id"));
    reply_append(reply, block->name, json_text(start, "name"));
    extend_block(reply, block, start);
    if (block->kind == BLOCK_OTHER)
        reply_keep(reply, block, start); /* such as redacted thinking */
}

static void read_stop(struct reply *reply, const char *reason) {
    if (!reason)
        return;
    if (g_str_equal(reason, "refusal"))
        reply->stop = REPLY_REFUSED;
    else if (g_str_equal(reason, "end_turn") || g_str_equal(reason, "tool_use") ||
             g_str_equal(reason, "stop_sequence"))
        reply->stop = REPLY_FINISHED;
    else
        reply->stop = REPLY_CUT_OFF;
}

static void read_event(struct reply *reply, json_t *event) {
    const json_t *delta = json_object_get(event, "delta");
    if (has_type(event, "message_start")) {
        reply->model = reply->model ?: g_strdup(json_text(json_object_get(event, "message"), "model"));
        read_usage(reply, json_object_get(json_object_get(event, "message"), "usage"));
    } else if (has_type(event, "content_block_start")) {
        start_block(reply, json_count(event, "index"), json_object_get(event, "content_block"));
    } else if (has_type(event, "content_block_delta")) {
        extend_block(reply, reply_find(reply, json_count(event, "index")), delta);
    } else if (has_type(event, "message_delta")) {
        read_stop(reply, json_text(delta, "stop_reason"));
        read_usage(reply, json_object_get(event, "usage"));
    } else if (has_type(event, "message_stop")) {
        reply->closed = true;
    }
}

/* NULL for blank text, which the server refuses to take back. */
static json_t *recall_block(const struct block *block) {
    const char *text = block->text->str;
    if (block->kind == BLOCK_THINKING)
        return json_pack("{s:s, s:s, s:s}", "type", "thinking", "thinking", text, "signature",
                         block->signature->str);
    if (block->kind == BLOCK_CALL)
        return json_pack("{s:s, s:s, s:s, s:o}", "type", "tool_use", "id", block->id->str, "name",
                         block->name->str, "input", block_arguments(block) ?: json_object());
    if (block->kind == BLOCK_OTHER)
        return json_incref(block->verbatim);
    return text[strspn(text, " \t\r\n")] ? json_pack("{s:s, s:s}", "type", "text", "text", text) : NULL;
}

static json_t *recall(const struct reply *reply) {
    json_t *content = json_array();
    for (guint i = 0; i < reply->blocks->len; i++) {
        json_t *block = recall_block(reply->blocks->pdata[i]);
        if (block)
            json_array_append_new(content, block);
    }
    return json_pack("{s:s, s:o}", "role", "assistant", "content", content);
}

/* The results of one reply's calls all go into one message. */
static void add_result(json_t *messages, const char *id, const char *output, bool failed) {
    json_t *last = json_array_get(messages, json_array_size(messages) - 1);
    if (g_strcmp0(json_text(last, "role"), "user") != 0) {
        last = json_pack("{s:s, s:[]}", "role", "user", "content");
        json_array_append_new(messages, last);
    }
    json_array_append_new(json_object_get(last, "content"),
                          json_pack("{s:s, s:s, s:s, s:b}", "type", "tool_result", "tool_use_id", id,
                                    "content", output, "is_error", failed));
}

const struct api anthropic_api = {.name = "anthropic",
                                  .default_url = "https://api.anthropic.com",
                                  .path = "/messages",
                                  .key_header = "x-api-key: ",
                                  .fixed_header = "anthropic-version: 2023-06-01",
                                  .begin_request = begin_request,
                                  .describe_tool = describe_tool,
                                  .read_event = read_event,
                                  .recall = recall,
                                  .add_result = add_result};
