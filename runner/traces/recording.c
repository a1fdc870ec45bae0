#include "runner/traces/recording.h"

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

struct recording {
    struct agent agent;
    struct assignment assignment;
    struct agent_stream *stream;
    struct trace *trace;
    gint64 at;
    gint64 first_piece; /* the line where a message that comes in pieces began, or -1 */
    bool heard;         /* the current line made an event */
};

int recording_kind(const json_t *line) {
    const char *type = json_text(line, "type");
    for (size_t i = 0; type && i < G_N_ELEMENTS(marks); i++)
        if (json_object_get(line, marks[i].member) && g_pattern_match_simple(marks[i].type, type))
            return (int)marks[i].kind;
    return -1;
}

static void take_event(void *data, struct event *event) {
    struct recording *recording = data;
    int length = trace_length(recording->trace);
    bool pieced = event->type == EVENT_MESSAGE && recording->first_piece >= 0;
    event->seq = pieced ? recording->first_piece : recording->at;
    recording->heard = true;
    trace_add_event(recording->trace, event, recording->agent.name);
    if (trace_length(recording->trace) > length)
        recording->first_piece = -1;
}

struct recording *recording_new(enum agent_kind kind, struct arena *arena) {
    struct recording *recording = ARENA_NEW(arena, struct recording, 1);
    const char *name = agent_kinds[kind].is_cli ? agent_kinds[kind].name : "agent";
    recording->agent = (struct agent){.name = name, .uses = (int)kind, .output = OUTPUT_EVENTS};
    recording->assignment.agent = &recording->agent;
    recording->trace = trace_new(arena, 0);
    recording->first_piece = -1;
    recording->stream =
        arena_adopt(arena, stream_new(&recording->assignment, &role_unrestricted, take_event, recording),
                    (GDestroyNotify)stream_free);
    return recording;
}

/* Two of the CLIs repeat their prompt, which an adapter has no use for. */
static const char *prompt_in(const json_t *line) {
    const json_t *data = json_object_get(line, "data");
    if (g_strcmp0(json_text(json_object_get(data, "source"), "kind"), "user") == 0)
        return json_text(json_array_get(json_object_get(data, "content"), 0), "text");
    return g_strcmp0(json_text(line, "role"), "user") == 0 ? json_text(line, "content") : NULL;
}

bool recording_feed(struct recording *recording, const char *line, size_t size, gint64 at) {
    struct trace *trace = recording->trace;
    recording->at = at;
    recording->heard = false;
    stream_feed(recording->stream, CHANNEL_OUT, line, size);
    stream_feed(recording->stream, CHANNEL_OUT, "\n", 1);
    if (recording->heard || !size || *line != '{')
        return true;
    g_autoptr(json_t) value = json_parse(line, size, NULL);
    if (!*trace->task)
        trace->task = arena_string(trace->arena, prompt_in(value) ?: "");
    if (recording->first_piece < 0 && g_strcmp0(json_text(value, "role"), "assistant") == 0)
        recording->first_piece = at;
    return value;
}

struct trace *recording_finish(struct recording *recording, struct stream_result *result) {
    struct trace *trace = recording->trace;
    if (trace_length(trace)) /* an answer that was held back is the last thing said */
        recording->at = trace_step(trace, trace_length(trace) - 1)->at;
    *result = stream_finish(recording->stream);
    return trace;
}
