#include "runner/agents/adapter.h"

#include "runner/agents/provider.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

enum { MAX_NOISE_SIZE = 64 << 10 };

static const struct adapter *const adapters[AGENT_KINDS] = {
    [AGENT_COMMAND] = &command_adapter, [AGENT_CLAUDE] = &claude_adapter,     [AGENT_CODEX] = &codex_adapter,
    [AGENT_GEMINI] = &gemini_adapter,   [AGENT_OPENCODE] = &opencode_adapter, [AGENT_DSH] = &dsh_adapter,
    [AGENT_OPENAI] = &direct_adapter,   [AGENT_ANTHROPIC] = &direct_adapter,
};

struct agent_stream *stream_new(const struct assignment *assignment, const struct role *role,
                                stream_listener *listener, void *data) {
    struct arena *arena = arena_new();
    struct agent_stream *stream = ARENA_NEW(arena, struct agent_stream, 1);
    const struct adapter *adapter = adapters[assignment->agent->uses];
    *stream = (struct agent_stream){.agent = assignment->agent,
                                    .model = assignment->model,
                                    .effort = assignment->effort,
                                    .role = role,
                                    .own = arena_alloc(arena, adapter->own_size),
                                    .arena = arena,
                                    .adapter = adapter,
                                    .listener = listener,
                                    .data = data,
                                    .log = -1};
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        stream->channels[channel].line = g_string_new(NULL);
    return stream;
}

void stream_free(struct agent_stream *stream) {
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        g_string_free(stream->channels[channel].line, true);
    descriptor_close(&stream->log);
    for (enum version_kind kind = 0; kind < VERSION_KINDS; kind++)
        g_free(stream->versions[kind]);
    g_free(stream->answer);
    g_free(stream->provider_message);
    arena_free(stream->arena);
}

bool stream_has_events(const struct agent_stream *stream) {
    return stream->agent->uses != AGENT_COMMAND || stream->agent->output == OUTPUT_EVENTS;
}

bool stream_prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    GError **error) {
    if (!stream->adapter->prepare(stream, briefing, startup, error))
        return false;
    /* Not every CLI tells its version, and asking with --version can take seconds. */
    g_autofree char *package = agent_kinds[stream->agent->uses].is_cli ? startup_find_package(startup) : NULL;
    stream_version(stream, VERSION_OF_PROGRAM, package);
    return true;
}

void stream_emit(struct agent_stream *stream, struct event *event) {
    const struct price *price = &stream->agent->price;
    if (event->type == EVENT_ANSWER) {
        g_free(stream->answer);
        stream->answer = g_strdup(event->answer.text ?: "");
    } else if (event->type == EVENT_USAGE && price->known) {
        event->usage.cost.amount = ((double)MAX(event->usage.input_tokens, 0) * price->input +
                                    (double)MAX(event->usage.output_tokens, 0) * price->output) /
                                   1e6;
        event->usage.cost.known = true;
    }
    if ((event->type == EVENT_MESSAGE || event->type == EVENT_TOOL_CALL) &&
        !provider_fault_is_lasting(stream->result.provider))
        stream->result.provider = PROVIDER_NONE;
    stream->listener(stream->data, event);
}

void stream_version(struct agent_stream *stream, enum version_kind kind, const char *version) {
    if (!version || !*version || g_strcmp0(version, stream->versions[kind]) == 0)
        return;
    g_free(stream->versions[kind]);
    stream->versions[kind] = g_strdup(version);
    stream_emit(stream, &(struct event){.type = EVENT_VERSION, .version = {.kind = kind, .text = version}});
}

void stream_fail(struct agent_stream *stream, const char *format, ...) {
    if (stream->result.fault)
        return;
    va_list arguments;
    va_start(arguments, format);
    stream->result.fault = arena_take(stream->arena, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void stream_cut_off(struct agent_stream *stream, const char *message) {
    stream->result.cut_off |= !stream->result.fault;
    stream_fail(stream, "%s", message);
}

void stream_stop_short(struct agent_stream *stream, const char *message) {
    stream->result.vague |= !stream->result.fault;
    stream_cut_off(stream, message);
}

bool stream_provider_fault(struct agent_stream *stream, int status, const char *text, gint64 retry_after) {
    enum provider_fault fault = provider_classify(status, text);
    /* Whoever says to come back in hours is speaking of a quota. */
    fault = fault == PROVIDER_RATE_LIMIT && retry_after > G_TIME_SPAN_HOUR ? PROVIDER_QUOTA : fault;
    if (!fault || provider_fault_is_lasting(stream->result.provider))
        return fault;
    g_free(stream->provider_message);
    stream->provider_message =
        status ? g_strdup_printf("HTTP %d%s%s", status, text && *text ? ": " : "", text ?: "")
               : g_strdup(text);
    stream->result.provider = fault;
    stream->result.retry_after = CLAMP(retry_after, 0, G_TIME_SPAN_DAY);
    stream_emit(stream, &(struct event){.type = EVENT_PROVIDER_FAULT,
                                        .provider_fault = {.cause = fault,
                                                           .status = status,
                                                           .text = text,
                                                           .delay = stream->result.retry_after}});
    return true;
}

int stream_status_in(const json_t *object, const char *key) {
    return (int)CLAMP(json_count(object, key), 0, 999);
}

static void end_line(struct agent_stream *stream, enum channel channel) {
    const struct adapter *adapter = stream->adapter;
    GString *line = stream->channels[channel].line;
    g_autoptr(json_t) value =
        *line->str == '{' && channel != CHANNEL_ERR ? json_parse(line->str, line->len, NULL) : NULL;
    if (value && channel == CHANNEL_LOG) {
        adapter->translate_log(stream, value);
    } else if (value && !adapter->translate(stream, value)) {
        stream_emit(stream, &(struct event){.type = EVENT_OTHER, .other.data = value});
    } else if (!value && line->len && channel != CHANNEL_LOG && adapter->overhear) {
        g_autofree char *text = text_excerpt(line->str, line->len, MAX_NOISE_SIZE, 0);
        adapter->overhear(stream, channel, text);
    }
    g_string_truncate(line, 0);
    stream->channels[channel].skipping = false;
}

static void add_to_line(struct agent_stream *stream, enum channel channel, const char *bytes, size_t size) {
    struct lines *lines = &stream->channels[channel];
    while (!lines->line->len && !lines->skipping && size && *bytes && strchr(" \t\r\xef\xbb\xbf", *bytes)) {
        bytes++;
        size--;
    }
    lines->skipping |=
        lines->line->len > MAX_NOISE_SIZE && (*lines->line->str != '{' || channel == CHANNEL_ERR);
    if (!lines->skipping && lines->line->len + size >= STREAM_LINE_LIMIT) {
        stream_fail(stream, "printed an event longer than %d MiB", STREAM_LINE_LIMIT >> 20);
        lines->skipping = true;
        g_string_truncate(lines->line, 0);
    }
    if (!lines->skipping)
        g_string_append_len(lines->line, bytes, (gssize)size);
}

void stream_feed(struct agent_stream *stream, enum channel channel, const char *bytes, size_t size) {
    if (!stream_has_events(stream) || (channel == CHANNEL_LOG && !stream_has_log(stream)))
        return;
    for (const char *newline; (newline = memchr(bytes, '\n', size)); bytes = newline + 1) {
        add_to_line(stream, channel, bytes, (size_t)(newline - bytes));
        end_line(stream, channel);
        size -= (size_t)(newline + 1 - bytes);
    }
    add_to_line(stream, channel, bytes, size);
}

bool stream_has_log(const struct agent_stream *stream) {
    return stream->adapter->translate_log;
}

void stream_poll(struct agent_stream *stream) {
    g_autofree char *path =
        stream->log < 0 && stream->adapter->find_log ? stream->adapter->find_log(stream) : NULL;
    if (path)
        stream->log = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char bytes[64 << 10];
    for (ssize_t size; stream->log >= 0 && (size = read(stream->log, bytes, sizeof bytes)) > 0;)
        stream_feed(stream, CHANNEL_LOG, bytes, (size_t)size);
}

struct stream_result stream_finish(struct agent_stream *stream) {
    for (enum channel channel = 0; channel < CHANNELS; channel++)
        end_line(stream, channel);
    if (stream_has_events(stream) && stream->adapter->finish)
        stream->adapter->finish(stream);
    /* A script may have nothing to say. A model that says nothing has not finished. */
    if (stream->agent->uses != AGENT_COMMAND &&
        !(stream->answer && stream->answer[strspn(stream->answer, " \t\r\n")]))
        stream_stop_short(stream, "ended without an answer");
    stream->result.answer = stream->answer;
    stream->result.provider_message = stream->provider_message;
    return stream->result;
}
