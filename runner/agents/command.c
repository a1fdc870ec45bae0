/* `uses: command`: a program of the user's. With `output: events`, each line is already one of our events. */
#include "runner/agents/command.h"

#include "spec/text/text.h"

#include <string.h>

static bool prepare(struct agent_stream *stream, G_GNUC_UNUSED const struct briefing *briefing,
                    struct startup *startup, G_GNUC_UNUSED GError **error) {
    startup_add_program(startup, stream->agent);
    invocation_set(startup->invocation, "FLEETRUN_MODEL", stream->model ?: "");
    invocation_set(startup->invocation, "FLEETRUN_EFFORT", stream->effort ?: "");
    return true;
}

/* Whatever the member holds, as text: ids come as numbers, and results as objects. */
static const char *member_as_text(const json_t *line, const char *key, char **owner) {
    const json_t *value = json_object_get(line, key);
    if (!value || json_is_null(value) || json_is_string(value))
        return json_string_value(value) ?: "";
    GString *text = g_string_new(NULL);
    json_append_plain(text, value);
    return *owner = g_string_free(text, false);
}

static void translate_error(struct agent_stream *stream, const json_t *line) {
    double seconds = CLAMP(json_number_value(json_object_get(line, "retry_after")), 0, 1e6);
    const char *text = json_text(line, "text");
    int status = stream_status_in(line, "status");
    if (stream_provider_fault(stream, status, text, (gint64)(seconds * G_TIME_SPAN_SECOND)))
        return;
    if (json_flag(line, "cut_off"))
        stream_cut_off(stream, text ?: "its answer was cut off");
    else
        stream_fail(stream, "%s", text ?: "reported an error");
}

static void remember_closing(struct agent_stream *stream, const struct event *event) {
    struct command_state *state = stream->own;
    state->answered |= event->type == EVENT_ANSWER;
    if (event->type != EVENT_MESSAGE && event->type != EVENT_TOOL_CALL)
        return;
    state->closing = state->closing ?: arena_adopt(stream->arena, g_string_new(NULL), text_free_string);
    g_string_assign(state->closing, event->type == EVENT_MESSAGE ? event->message.text : "");
}

/* Only the documented fields are taken, so an agent cannot speak for the runner or for another node. */
bool command_translate(struct agent_stream *stream, json_t *line) {
    const char *name = json_text(line, "type");
    int type = event_type_named(name);
    ((struct command_state *)stream->own)->heard_json = true;
    if (g_strcmp0(name, "error") == 0) {
        translate_error(stream, line);
        return true;
    }
    int kind = type == EVENT_VERSION ? text_index(version_kind_names, json_text(line, "kind")) : -1;
    if (kind >= 0 && json_text(line, "text")) {
        stream_version(stream, (enum version_kind)kind, json_text(line, "text"));
        return true;
    }
    bool counts = json_is_number(json_object_get(line, "input_tokens")) ||
                  json_is_number(json_object_get(line, "output_tokens")) ||
                  json_is_number(json_object_get(line, "cost"));
    struct event event = {.type = (enum event_type)type};
    g_autofree char *id = NULL, *text = NULL;
    if (type == EVENT_TOOL_CALL) {
        event.tool_call = (struct tool_call){.id = member_as_text(line, "id", &id),
                                             .tool = member_as_text(line, "tool", &text),
                                             .name = json_text(line, "name"),
                                             .input = json_object_get(line, "input")};
    } else if (type == EVENT_TOOL_RESULT) {
        event.tool_result = (struct tool_result){.id = member_as_text(line, "id", &id),
                                                 .output = member_as_text(line, "output", &text),
                                                 .error = json_flag(line, "error")};
    } else if (type == EVENT_USAGE && counts) {
        const json_t *cost = json_object_get(line, "cost");
        event.usage.input_tokens = json_count(line, "input_tokens");
        event.usage.output_tokens = json_count(line, "output_tokens");
        event.usage.cost =
            (struct cost){json_number_value(cost), json_is_number(cost) && json_number_value(cost) >= 0};
    } else if (type == EVENT_MESSAGE) {
        event.message.text = member_as_text(line, "text", &text);
    } else if (type == EVENT_ANSWER) {
        event.answer.text = member_as_text(line, "text", &text);
    } else if (type == EVENT_COMPACTION) {
        event.compaction.text = member_as_text(line, "text", &text);
    } else {
        return false;
    }
    remember_closing(stream, &event);
    stream_emit(stream, &event);
    return true;
}

/* Noise is harmless, but a call that cannot be read is a call that escapes the contract. */
static void overhear(struct agent_stream *stream, enum channel channel, const char *line) {
    if (channel == CHANNEL_OUT && strstr(line, "\"tool_call\""))
        stream_fail(stream, "printed a tool call that is not valid JSON on a line of its own");
}

static void finish(struct agent_stream *stream) {
    const struct command_state *state = stream->own;
    stream->result.vague |= !state->heard_json && !stream->result.fault;
    if (!state->heard_json)
        stream_fail(stream, "printed no events" HINT "print one JSON object a line, or set `output: text`");
    else if (!state->answered && state->closing && state->closing->len)
        stream_emit(stream, &(struct event){.type = EVENT_ANSWER, .answer.text = state->closing->str});
    else if (!state->answered)
        stream_stop_short(stream, "ended without an answer" HINT "its events must end in an `answer`");
}

const struct adapter command_adapter = {.own_size = sizeof(struct command_state),
                                        .prepare = prepare,
                                        .translate = command_translate,
                                        .overhear = overhear,
                                        .finish = finish};
