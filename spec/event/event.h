/* event.h: one thing that happened in a run, and its form as a line of JSON. docs/formats.md says which
 * fields each type has. An event borrows everything that it points to, and all its text is UTF-8. */
#pragma once

#include "spec/event/outcome.h"
#include "spec/text/mask.h"

enum event_type {
    EVENT_RUN_STARTED,
    EVENT_RUN_RESUMED,
    EVENT_NODE_PLANNED,
    EVENT_NODE_RESET,
    EVENT_NODE_REMOVED,
    EVENT_ATTEMPT_STARTED,
    EVENT_ATTEMPT_WAITING,
    EVENT_ATTEMPT_RESUMED,
    EVENT_BRIEFED,
    /* What an agent says, from here to EVENT_OTHER. */
    EVENT_MESSAGE,
    EVENT_TOOL_CALL,
    EVENT_TOOL_RESULT,
    EVENT_USAGE,
    EVENT_ANSWER,
    EVENT_COMPACTION,
    EVENT_PROVIDER_FAULT,
    EVENT_VERSION,
    EVENT_OTHER,
    EVENT_VIOLATION,
    EVENT_CHANGED,
    EVENT_WORK_FINISHED,
    EVENT_CHECK_FINISHED,
    EVENT_ATTEMPT_FINISHED,
    EVENT_BISECTED,
    EVENT_NODE_FINISHED,
    EVENT_JUDGED,
    EVENT_VERDICT_DIFFERS,
    EVENT_FILES_KEPT,
    EVENT_AGENT_STANDING,
    EVENT_CHANGES_SETTLED,
    EVENT_RUN_FINISHED,
};

/* In the order of the types above, NULL-terminated. */
extern const char *const event_names[];

struct event {
    gint64 seq;  /* from 1, with no gaps */
    gint64 time; /* since 1970 */
    enum event_type type;
    const char *node;
    gint64 attempt; /* counts all that the node ever started in this run, from 1 */

    const char *id, *name, *kind, *agent, *tool, *status, *code, *reason, *clause, *stop_reason;
    const char *cause, *model, *effort;
    const char *text, *output, *errors, *digest;
    gint64 number, duration, exit, signal, input_tokens, output_tokens;
    double cost;
    bool priced; /* `cost` is known */
    bool error, cut, masked;
    json_t *input, *data;
};

void event_set_problem(struct event *event, struct problem problem);

/* Appends one JSON object with no line end. Fields that are NULL, 0 or false are left out. */
void event_encode(const struct event *event, GString *out);
/* The event borrows from `object`. False if that is no event of a known type. */
bool event_decode(const json_t *object, struct event *event);

/* The same from a line of JSON. Returns what the event borrows from, as a new reference; or NULL. */
json_t *event_parse(const char *line, size_t size, struct event *event);

/* Masks the fields that hold what users, commands or agents wrote. Returns the owner of the replacements,
 * which must outlive the event, or NULL if nothing was masked. */
struct arena *event_mask(struct event *event, const struct mask *mask);
