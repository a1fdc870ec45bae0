/* `uses: command` with `output: events`: each line is already one of our events. */
#include "runner/agents/adapter.h"

#include "spec/text/text.h"

/* Whatever the member holds, as text: ids come as numbers, and results as objects. */
static char *member_as_text(const json_t *line, const char *key) {
    GString *text = g_string_new(NULL);
    const json_t *value = json_object_get(line, key);
    if (value && !json_is_null(value))
        json_append_plain(text, value);
    return g_string_free(text, false);
}

/* Only the documented fields are taken, so an agent cannot speak for the runner or for another node. */
static bool translate(struct agent_stream *stream, json_t *line) {
    int type = text_index(event_names, json_text(line, "type"));
    if (type < EVENT_MESSAGE || type > EVENT_ANSWER)
        return false;
    struct event event = {.type = (enum event_type)type};
    g_autofree char *id = NULL, *text = NULL;
    if (type == EVENT_TOOL_CALL) {
        event.id = id = member_as_text(line, "id");
        event.tool = text = member_as_text(line, "tool");
        event.input = json_object_get(line, "input");
    } else if (type == EVENT_TOOL_RESULT) {
        event.id = id = member_as_text(line, "id");
        event.output = text = member_as_text(line, "output");
        event.error = json_flag(line, "error");
    } else if (type == EVENT_USAGE) {
        event.input_tokens = json_count(line, "input_tokens");
        event.output_tokens = json_count(line, "output_tokens");
        event.cost = json_number_value(json_object_get(line, "cost"));
        event.priced = json_is_number(json_object_get(line, "cost")) && event.cost >= 0;
    } else {
        event.text = text = member_as_text(line, "text");
    }
    stream_emit(stream, &event);
    return true;
}

const struct adapter command_adapter = {translate};
