#include "spec/event/event.h"

#include "spec/text/arena.h"
#include "spec/text/text.h"

const char *const event_names[] = {
    [EVENT_RUN_STARTED] = "run_started",
    [EVENT_RUN_RESUMED] = "run_resumed",
    [EVENT_NODE_PLANNED] = "node_planned",
    [EVENT_NODE_RESET] = "node_reset",
    [EVENT_NODE_REMOVED] = "node_removed",
    [EVENT_ATTEMPT_STARTED] = "attempt_started",
    [EVENT_ATTEMPT_WAITING] = "attempt_waiting",
    [EVENT_ATTEMPT_RESUMED] = "attempt_resumed",
    [EVENT_BRIEFED] = "briefed",
    [EVENT_MESSAGE] = "message",
    [EVENT_TOOL_CALL] = "tool_call",
    [EVENT_TOOL_RESULT] = "tool_result",
    [EVENT_USAGE] = "usage",
    [EVENT_ANSWER] = "answer",
    [EVENT_COMPACTION] = "compaction",
    [EVENT_PROVIDER_FAULT] = "provider_fault",
    [EVENT_VERSION] = "version",
    [EVENT_OTHER] = "other",
    [EVENT_VIOLATION] = "violation",
    [EVENT_CHANGED] = "changed",
    [EVENT_WORK_FINISHED] = "work_finished",
    [EVENT_CHECK_FINISHED] = "check_finished",
    [EVENT_ATTEMPT_FINISHED] = "attempt_finished",
    [EVENT_BISECTED] = "bisected",
    [EVENT_NODE_FINISHED] = "node_finished",
    [EVENT_JUDGED] = "judged",
    [EVENT_VERDICT_DIFFERS] = "verdict_differs",
    [EVENT_FILES_KEPT] = "files_kept",
    [EVENT_AGENT_STANDING] = "agent_standing",
    [EVENT_CHANGES_SETTLED] = "changes_settled",
    [EVENT_RUN_FINISHED] = "run_finished",
    NULL,
};

enum field_kind { TEXT, COUNT, FLAG, VALUE };

#define FIELD(name, kind)                                                                                    \
    { #name, kind, offsetof(struct event, name) }
static const struct field {
    const char *name;
    enum field_kind kind;
    size_t offset;
} fields[] = {
    FIELD(node, TEXT),          FIELD(attempt, COUNT),       FIELD(id, TEXT),      FIELD(name, TEXT),
    FIELD(kind, TEXT),          FIELD(agent, TEXT),          FIELD(tool, TEXT),    FIELD(status, TEXT),
    FIELD(code, TEXT),          FIELD(reason, TEXT),         FIELD(clause, TEXT),  FIELD(number, COUNT),
    FIELD(duration, COUNT),     FIELD(exit, COUNT),          FIELD(signal, COUNT), FIELD(error, FLAG),
    FIELD(input_tokens, COUNT), FIELD(output_tokens, COUNT), FIELD(cut, FLAG),     FIELD(masked, FLAG),
    FIELD(cause, TEXT),         FIELD(model, TEXT),          FIELD(effort, TEXT),  FIELD(text, TEXT),
    FIELD(output, TEXT),        FIELD(errors, TEXT),         FIELD(digest, TEXT),  FIELD(input, VALUE),
    FIELD(data, VALUE),         FIELD(stop_reason, TEXT),
};

void event_set_problem(struct event *event, struct problem problem) {
    event->code = problem.code ? error_names[problem.code] : NULL;
    event->text = problem.message;
    event->cause = problem.cause ? provider_fault_names[problem.cause] : NULL;
}

void event_encode(const struct event *event, GString *out) {
    g_string_append_c(out, '{');
    json_put_count(out, "seq", event->seq);
    json_put_count(out, "time", event->time);
    json_put_text(out, "type", event_names[event->type]);
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        const void *value = (const char *)event + field->offset;
        if (field->kind == TEXT)
            json_put_text(out, field->name, *(const char *const *)value);
        else if (field->kind == COUNT && *(const gint64 *)value)
            json_put_count(out, field->name, *(const gint64 *)value);
        else if (field->kind == FLAG && *(const bool *)value)
            json_put_raw(out, field->name, "true");
        else if (field->kind == VALUE && *(json_t *const *)value)
            json_put(out, field->name, *(json_t *const *)value);
    }
    if (event->priced)
        json_put_real(out, "cost", event->cost);
    g_string_append_c(out, '}');
}

static const struct field *find_field(const char *name) {
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++)
        if (*field->name == *name && g_str_equal(field->name, name))
            return field;
    return NULL;
}

static void decode_field(const struct field *field, json_t *member, struct event *event) {
    void *value = (char *)event + field->offset;
    if (field->kind == TEXT)
        *(const char **)value = json_string_value(member);
    else if (field->kind == COUNT)
        *(gint64 *)value = json_as_count(member);
    else if (field->kind == FLAG)
        *(bool *)value = json_is_true(member);
    else
        *(json_t **)value = member;
}

bool event_decode(const json_t *object, struct event *event) {
    int type = text_index(event_names, json_text(object, "type"));
    if (type < 0)
        return false;
    const json_t *cost = json_object_get(object, "cost");
    *event = (struct event){.seq = json_count(object, "seq"),
                            .time = json_count(object, "time"),
                            .type = (enum event_type)type,
                            .cost = json_number_value(cost),
                            .priced = json_is_number(cost)};
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)object, name, member) {
        const struct field *field = find_field(name);
        if (field)
            decode_field(field, member, event);
    }
    return true;
}

json_t *event_parse(const char *line, size_t size, struct event *event) {
    g_autoptr(json_t) object =
        json_read(line, size, 2 * JSON_DEPTH_LIMIT) /* an event wraps what an agent printed */;
    return event_decode(object, event) ? g_steal_pointer(&object) : NULL;
}

struct arena *event_mask(struct event *event, const struct mask *mask) {
    if (!mask)
        return NULL;
    bool from_agent = event->type >= EVENT_MESSAGE && event->type <= EVENT_OTHER;
    bool free_data = from_agent || event->type == EVENT_JUDGED || event->type == EVENT_NODE_RESET ||
                     event->type == EVENT_NODE_PLANNED;
    const char **texts[] = {&event->text, &event->output, &event->errors,
                            &event->name, &event->tool,   from_agent ? &event->id : NULL};
    json_t **values[] = {&event->input, free_data ? &event->data : NULL};
    struct arena *owner = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        char *masked = texts[i] ? mask_text(mask, *texts[i]) : NULL;
        if (masked)
            *texts[i] = arena_adopt(owner = owner ?: arena_new(), masked, g_free);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        json_t *masked = values[i] ? mask_json(mask, *values[i]) : NULL;
        if (masked)
            *values[i] = arena_adopt(owner = owner ?: arena_new(), masked, json_release);
    }
    return owner;
}
