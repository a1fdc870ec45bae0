#include "runner/agents/adapter.h"

#include "spec/text/text.h"

#include <string.h>

enum { LONGEST_NOISE = 64 << 10 }; /* that is searched for a stray tool call */

static const struct adapter *const adapters[] = {[AGENT_COMMAND] = &command_adapter};

struct agent_stream {
    const struct adapter *adapter;
    stream_listener *listener;
    void *data;
    GString *line; /* what has come of a line that may be an event */
    bool heard_json;
    bool skipping; /* the rest of a line that cannot be one */
    char *answer, *closing_message, *fault;
};

struct agent_stream *stream_new(const struct agent *agent, stream_listener *listener, void *data) {
    if (agent->uses == AGENT_COMMAND && agent->output == OUTPUT_TEXT)
        return NULL;
    struct agent_stream *stream = g_new(struct agent_stream, 1);
    *stream = (struct agent_stream){
        .adapter = adapters[agent->uses], .listener = listener, .data = data, .line = g_string_new(NULL)};
    return stream;
}

void stream_free(struct agent_stream *stream) {
    g_string_free(stream->line, true);
    g_free(stream->answer);
    g_free(stream->closing_message);
    g_free(stream->fault);
    g_free(stream);
}

void stream_emit(struct agent_stream *stream, struct event *event) {
    if (event->type == EVENT_ANSWER) {
        g_free(stream->answer);
        stream->answer = g_strdup(event->text);
    } else if (event->type == EVENT_MESSAGE || event->type == EVENT_TOOL_CALL) {
        g_free(stream->closing_message);
        stream->closing_message = g_strdup(event->text);
    }
    stream->listener(stream->data, event);
}

static void end_line(struct agent_stream *stream) {
    GString *line = stream->line;
    g_autoptr(json_t) value = *line->str == '{' ? json_parse(line->str, line->len, NULL) : NULL;
    stream->heard_json |= value != NULL;
    if (value && !stream->adapter->translate(stream, value))
        stream_emit(stream, &(struct event){.type = EVENT_OTHER, .data = value});
    /* Noise is harmless, but a call that cannot be read is a call that escapes the contract. */
    if (!value && !stream->fault && memmem(line->str, line->len, "\"tool_call\"", strlen("\"tool_call\"")))
        stream->fault = g_strdup("printed a tool call that is not valid JSON on a line of its own");
    g_string_truncate(line, 0);
    stream->skipping = false;
}

static void add_to_line(struct agent_stream *stream, const char *bytes, size_t size) {
    while (!stream->line->len && !stream->skipping && size && *bytes && strchr(" \t\r\xef\xbb\xbf", *bytes)) {
        bytes++;
        size--;
    }
    stream->skipping |= stream->line->len > LONGEST_NOISE && *stream->line->str != '{';
    if (stream->line->len + size >= STREAM_LINE_LIMIT) {
        stream->fault =
            stream->fault ?: g_strdup_printf("printed an event longer than %d MiB", STREAM_LINE_LIMIT >> 20);
        stream->skipping = true;
        g_string_truncate(stream->line, 0);
    }
    if (!stream->skipping)
        g_string_append_len(stream->line, bytes, (gssize)size);
}

void stream_feed(struct agent_stream *stream, const char *bytes, size_t size) {
    for (const char *newline; (newline = memchr(bytes, '\n', size)); bytes = newline + 1) {
        add_to_line(stream, bytes, (size_t)(newline - bytes));
        end_line(stream);
        size -= (size_t)(newline + 1 - bytes);
    }
    add_to_line(stream, bytes, size);
}

struct stream_result stream_finish(struct agent_stream *stream) {
    end_line(stream);
    if (!stream->heard_json && !stream->fault)
        stream->fault =
            g_strdup("printed no events" HINT "print one JSON object a line, or set `output: text`");
    return (struct stream_result){stream->answer ?: stream->closing_message, stream->fault};
}
