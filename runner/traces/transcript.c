#include "runner/traces/transcript.h"

/* A line of this type, with this member, comes from this kind of agent. The first row that fits decides. */
static const struct {
    enum agent_kind kind;
    const char *type, *member;
} marks[] = {
    {AGENT_OPENCODE, "*", "sessionID"},
    {AGENT_CLAUDE, "system", "subtype"},
    {AGENT_CLAUDE, "assistant", "message"},
    {AGENT_CLAUDE, "user", "message"},
    {AGENT_CODEX, "thread.started", "thread_id"},
    {AGENT_CODEX, "turn.failed", "error"},
    {AGENT_CODEX, "item.*", "item"},
    {AGENT_GEMINI, "init", "session_id"},
    {AGENT_GEMINI, "message", "delta"},
    {AGENT_GEMINI, "tool_use", "tool_name"},
    {AGENT_DSH, "session", "delegationDepth"},
    {AGENT_DSH, "*/*", "seq"},
    {AGENT_COMMAND, "message", "text"},
    {AGENT_COMMAND, "tool_call", "tool"},
    {AGENT_COMMAND, "answer", "text"},
    {AGENT_COMMAND, "error", "status"},
    {AGENT_COMMAND, "error", "text"},
};

struct transcript {
    struct agent agent;
    struct assignment assignment;
    struct agent_stream *stream;
    struct trace *trace;
    gint64 at;
    gint64 first_piece; /* the line where a message that comes in pieces began, or -1 */
    bool heard;         /* the current line made an event */
};

int transcript_kind(const json_t *line) {
    const char *type = json_text(line, "type");
    for (size_t i = 0; type && i < G_N_ELEMENTS(marks); i++)
        if (json_object_get(line, marks[i].member) && g_pattern_match_simple(marks[i].type, type))
            return (int)marks[i].kind;
    return -1;
}

static void take_event(void *data, struct event *event) {
    struct transcript *transcript = data;
    int length = trace_length(transcript->trace);
    bool pieced = event->type == EVENT_MESSAGE && transcript->first_piece >= 0;
    event->seq = pieced ? transcript->first_piece : transcript->at;
    transcript->heard |= event->type != EVENT_VERSION;
    trace_add_event(transcript->trace, event, transcript->agent.name);
    if (trace_length(transcript->trace) > length)
        transcript->first_piece = -1;
}

struct transcript *transcript_new(enum agent_kind kind, struct arena *arena) {
    struct transcript *transcript = ARENA_NEW(arena, struct transcript, 1);
    const char *name = agent_kinds[kind].is_cli ? agent_kinds[kind].name : "agent";
    transcript->agent = (struct agent){.name = name, .uses = (int)kind, .output = OUTPUT_EVENTS};
    transcript->assignment.agent = &transcript->agent;
    transcript->trace = trace_new(arena, 0);
    transcript->first_piece = -1;
    transcript->stream =
        arena_adopt(arena, stream_new(&transcript->assignment, &role_unrestricted, take_event, transcript),
                    (GDestroyNotify)stream_free);
    return transcript;
}

/* Two of the CLIs repeat their prompt, which an adapter has no use for. */
static const char *prompt_in(const json_t *line) {
    const json_t *data = json_object_get(line, "data");
    if (g_strcmp0(json_text(json_object_get(data, "source"), "kind"), "user") == 0)
        return json_text(json_array_get(json_object_get(data, "content"), 0), "text");
    return g_strcmp0(json_text(line, "role"), "user") == 0 ? json_text(line, "content") : NULL;
}

bool transcript_feed(struct transcript *transcript, const char *line, size_t size, gint64 at) {
    struct trace *trace = transcript->trace;
    transcript->at = at;
    transcript->heard = false;
    stream_feed(transcript->stream, CHANNEL_OUT, line, size);
    stream_feed(transcript->stream, CHANNEL_OUT, "\n", 1);
    if (transcript->heard || !size || *line != '{')
        return true;
    g_autoptr(json_t) value = json_parse(line, size, NULL);
    if (!*trace->task)
        trace->task = arena_string(trace->arena, prompt_in(value) ?: "");
    if (transcript->first_piece < 0 && g_strcmp0(json_text(value, "role"), "assistant") == 0)
        transcript->first_piece = at;
    return value;
}

struct trace *transcript_finish(struct transcript *transcript, struct stream_result *result) {
    struct trace *trace = transcript->trace;
    if (trace_length(trace)) /* an answer that was held back is the last thing said */
        transcript->at = trace_step(trace, trace_length(trace) - 1)->at;
    *result = stream_finish(transcript->stream);
    trace->unanswered = result->cut_off && !result->vague && !result->provider;
    return trace;
}
