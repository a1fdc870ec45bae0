#include "runner/agents/model/reply.h"

#include "spec/text/text.h"

#include <string.h>

enum { MAX_OPENING_SIZE = 64 << 10, MAX_ERROR_SIZE = 1000 };

static const char too_large[] = "the model's reply is too large";

static void block_free(void *data) {
    struct block *block = data;
    g_string_free(block->text, true);
    g_string_free(block->id, true);
    g_string_free(block->name, true);
    g_string_free(block->signature, true);
    json_decref(block->verbatim);
    g_free(block);
}

struct reply *reply_new(reply_reader *reader) {
    struct reply *reply = g_new(struct reply, 1);
    *reply = (struct reply){.blocks = g_ptr_array_new_with_free_func(block_free),
                            .reader = reader,
                            .line = g_string_new(NULL),
                            .data = g_string_new(NULL),
                            .opening = g_string_new(NULL)};
    return reply;
}

void reply_free(struct reply *reply) {
    g_ptr_array_unref(reply->blocks);
    g_string_free(reply->line, true);
    g_string_free(reply->data, true);
    g_string_free(reply->opening, true);
    g_free(reply->model);
    g_free(reply->error);
    g_free(reply);
}

struct block *reply_find(const struct reply *reply, gint64 index) {
    for (guint i = reply->blocks->len; i-- > 0;)
        if (((struct block *)reply->blocks->pdata[i])->index == index)
            return reply->blocks->pdata[i];
    return NULL;
}

struct block *reply_add(struct reply *reply, enum block_kind kind, gint64 index) {
    struct block *block = g_new(struct block, 1);
    *block = (struct block){.kind = kind,
                            .index = index,
                            .text = g_string_new(NULL),
                            .id = g_string_new(NULL),
                            .name = g_string_new(NULL),
                            .signature = g_string_new(NULL)};
    g_ptr_array_add(reply->blocks, block);
    if (reply->blocks->len > REPLY_BLOCK_LIMIT)
        reply->defect = too_large;
    return block;
}

static bool has_room(struct reply *reply, size_t size) {
    reply->content_size += size;
    if (reply->content_size > REPLY_CONTENT_LIMIT)
        reply->defect = too_large;
    return !reply->defect;
}

void reply_append(struct reply *reply, GString *string, const char *text) {
    if (text && has_room(reply, strlen(text)))
        g_string_append(string, text);
}

void reply_keep(struct reply *reply, struct block *block, json_t *verbatim) {
    if (json_is_object(verbatim) && !block->verbatim &&
        has_room(reply, json_dumpb(verbatim, NULL, 0, JSON_COMPACT)))
        block->verbatim = json_incref(verbatim);
}

void reply_count(struct reply *reply, gint64 *tokens, const json_t *usage, const char *key) {
    if (!json_is_number(json_object_get(usage, key)))
        return;
    *tokens = CLAMP(json_count(usage, key), 0, G_MAXINT32);
    reply->counted = true;
}

/* Its code is kept, since that alone tells a spent quota from a rate limit. */
static void take_error(struct reply *reply, const json_t *body) {
    const json_t *error = json_object_get(body, "error") ?: body;
    const char *code = json_text(error, "code") ?: json_text(error, "type");
    g_autoptr(GString) text = g_string_new(NULL);
    if (code)
        g_string_printf(text, "%s: ", code);
    json_append_plain(text, json_object_get(error, "message") ?: error);
    gint64 status = json_count(error, "code");
    reply->error_status = status >= 400 && status < 600 ? (int)status : 0;
    reply->error = text_one_line(text->str, MAX_ERROR_SIZE);
}

static void read_data(struct reply *reply) {
    reply->streamed = true;
    if (g_str_has_prefix(reply->data->str, "[DONE]")) {
        reply->closed = true;
        return;
    }
    g_autoptr(json_t) event = json_parse(reply->data->str, reply->data->len, NULL);
    const json_t *error = json_object_get(event, "error");
    if (!json_is_object(event))
        reply->defect = "the server sent an event that is not a JSON object";
    else if (error && !json_is_null(error))
        take_error(reply, event);
    else
        reply->reader(reply, event);
}

/* Both APIs repeat an event's name in its data, so the other fields of the format are of no use. */
static void end_line(struct reply *reply) {
    const GString *line = reply->line;
    if (g_str_has_prefix(line->str, "data:")) {
        size_t start = strlen("data:") + strspn(line->str + strlen("data:"), " ");
        if (reply->data->len)
            g_string_append_c(reply->data, '\n');
        g_string_append_len(reply->data, line->str + start, (gssize)(line->len - start));
    } else if (!line->len && reply->data->len) {
        if (!reply->closed && !reply->error)
            read_data(reply);
        g_string_truncate(reply->data, 0);
    }
    g_string_truncate(reply->line, 0);
}

static void feed_byte(struct reply *reply, char byte) {
    if (byte != '\r' && byte != '\n')
        g_string_append_c(reply->line, byte);
    else if (byte == '\r' || !reply->after_return)
        end_line(reply);
    reply->after_return = byte == '\r';
    if (++reply->wire_size > REPLY_WIRE_LIMIT || reply->line->len + reply->data->len > REPLY_EVENT_LIMIT)
        reply->defect = too_large;
}

bool reply_feed(struct reply *reply, const char *bytes, size_t size) {
    g_string_append_len(reply->opening, bytes, (gssize)MIN(size, MAX_OPENING_SIZE - reply->opening->len));
    for (size_t i = 0; i < size && !reply->defect; i++)
        feed_byte(reply, bytes[i]);
    return !reply->defect;
}

void reply_finish(struct reply *reply) {
    const char *body = reply->opening->str + strspn(reply->opening->str, " \r\n");
    bool began_a_stream = *body == ':' || g_str_has_prefix(body, "data:") || g_str_has_prefix(body, "event:");
    if (reply->streamed || began_a_stream || !*body)
        return;
    g_autoptr(json_t) value = json_parse(body, strlen(body), NULL);
    if (json_object_get(value, "error") || json_object_get(value, "message"))
        take_error(reply, value);
    else
        reply->defect = "the server did not answer with a stream of events";
    reply->error = reply->error ?: text_one_line(body, MAX_ERROR_SIZE);
}

char *reply_join(const struct reply *reply, enum block_kind kind) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < reply->blocks->len; i++) {
        const struct block *block = reply->blocks->pdata[i];
        if (block->kind == kind)
            g_string_append(text, block->text->str);
    }
    return g_string_free(text, false);
}

bool reply_has_calls(const struct reply *reply) {
    for (guint i = 0; i < reply->blocks->len; i++)
        if (((const struct block *)reply->blocks->pdata[i])->kind == BLOCK_CALL)
            return true;
    return false;
}

json_t *block_arguments(const struct block *call) {
    g_autoptr(json_t) value =
        call->text->len ? json_parse(call->text->str, call->text->len, NULL) : json_object();
    return json_is_object(value) ? g_steal_pointer(&value) : NULL;
}
