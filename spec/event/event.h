/* event.h: one thing that happened in a run, and its form as a line of JSON, which docs/formats.md describes.
 * An event borrows everything that it points to, and all its text is UTF-8. Any pointer in it may be NULL.
 * A new type is a value and a member here, a row in event.c, and a case in the fold. */
#pragma once

#include "spec/event/change.h"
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
    EVENT_CHANGES_MERGED,
    EVENT_CHANGES_SETTLED,
    EVENT_BRANCH_MADE,
    EVENT_APPROVAL_ASKED,
    EVENT_APPROVAL_ANSWERED,
    EVENT_NOTICE,
    EVENT_CONNECTION_REFUSED,
    EVENT_RUN_FINISHED,
};

enum version_kind { VERSION_OF_PROGRAM, VERSION_OF_MODEL, VERSION_KINDS };
/* NULL-terminated. */
extern const char *const version_kind_names[];

/* Set by event_shorten, on a text of which only the two ends are left. */
struct shortened {
    bool cut;
    const char *digest; /* of the whole */
};

struct tool_call {
    const char *id;
    const char *tool; /* its kind */
    const char *name; /* the agent's own for it */
    json_t *input;
};

struct tool_result {
    const char *id, *output;
    bool error;
    struct shortened shortened;
};

struct cost {
    double amount;
    bool known;
};

struct event {
    gint64 seq;  /* from 1, with no gaps */
    gint64 time; /* since 1970 */
    enum event_type type;
    const char *node;
    gint64 attempt; /* counts all that the node ever started in this run, from 1 */

    /* Only the member that is named after `type` may be used. Some types have none. */
    union {
        struct {
            const char *id, *name;
            json_t *request;
        } run_started; /* also of run_resumed */
        struct {
            const char *file; /* NULL for the plan's own */
            gint64 line;
            enum node_reason reason;
            json_t *definition;
        } node_planned;
        struct {
            enum reset_kind kind;
            const char *why;
            bool begins_revision; /* it is the reviewer that sent work back */
            gint64 subject;       /* the seq of the work that a `review` check is for */
            json_t *findings;
        } node_reset;
        struct {
            gint64 number; /* among those that count */
            enum attempt_kind kind;
            const char *agent, *model, *effort, *note;
            json_t *reserved;
            const char *inputs, *cache_key; /* digests */
        } attempt_started;
        struct {
            const char *text;
        } attempt_waiting, verdict_differs, notice, connection_refused;
        struct {
            json_t *changes; /* the seq of each */
        } briefed;
        struct {
            const char *text;
            struct shortened shortened;
        } message, answer, compaction;
        struct tool_call tool_call;
        struct tool_result tool_result;
        struct {
            gint64 input_tokens, output_tokens;
            struct cost cost;
        } usage;
        struct {
            enum provider_fault cause;
            gint64 status; /* HTTP's, or 0 */
            const char *text;
            gint64 delay; /* that the provider asked for */
            struct shortened shortened;
        } provider_fault;
        struct {
            enum version_kind kind;
            const char *text;
            struct shortened shortened;
        } version;
        struct {
            json_t *data; /* as the agent printed it */
        } other;
        struct {
            const char *clause, *message;
            json_t *causes; /* the seq of each event behind it */
        } violation;
        struct {
            const char *backend;
            json_t *data;
        } changed;
        struct {
            gint64 exit, signal;
            const char *output, *errors;
            bool cut, masked; /* the output was */
            enum work_ending ending;
            const char *digest; /* of its outputs and its change */
            struct problem problem;
        } work_finished;
        struct {
            gint64 number; /* among the node's checks, from 1; 0 for what is only run like one */
            const char *name, *kind;
            enum occasion occasion;
            enum status status;
            const char *clause, *message, *output, *digest; /* of a failure */
            const char *reviewer;
            json_t *tests;        /* what its runner reported */
            json_t *files;        /* the edits to tests that its pass depended on, as paths */
            bool flaky;           /* it has both passed and failed on this tree */
            bool inherited;       /* the failure is due to earlier agents alone */
            const char *note;     /* what else limits the worth of its pass */
            const char *owner;    /* the node whose check it is, if that is another */
            gint64 against;       /* of a conflict: the seq of the other change, if there is one */
            enum error_code code; /* for the attempt, which a review fails after its end */
        } check_finished;
        struct {
            const char *agent;
            gint64 duration;
            bool passed_at_baseline;
            struct problem problem;
        } attempt_finished;
        struct {
            gint64 check; /* its number */
            const char *culprit;
            bool made_worse; /* the node's own change altered the failure */
            bool cut;        /* a bound ended the search */
            json_t *probes;
        } bisected;
        struct {
            enum status status;
            struct problem problem; /* with no code, its message is the note of a skipped node */
            enum stop_reason stop_reason;
            gint64 duration;
            enum node_reason reason;
            json_t *blockers;
            const char *inherits_from; /* a node whose failure is the reason for this one's */
        } node_finished;
        struct {
            json_t *opinion;
        } judged;
        struct {
            json_t *files;
        } files_kept;
        struct {
            const char *agent;
            enum standing standing;
            gint64 slots;
            const char *message;
        } agent_standing;
        struct {
            enum change_status status;
            json_t *changes; /* the seq of each */
        } changes_settled;
        struct {
            json_t *changes; /* the seq of each */
            json_t *files;   /* by seq: the edits of those that did not apply just as they were made */
        } changes_merged;
        struct {
            const char *branch, *commit;
        } branch_made;
        struct {
            const char *subject; /* the digest of what is to be approved */
            const char *text;
        } approval_asked;
        struct {
            const char *subject;
            enum status status; /* passed or failed */
            const char *by, *text;
        } approval_answered;
        struct {
            enum status status;
            const char *reason;
            gint64 duration;
        } run_finished;
    };
};

const char *event_type_name(enum event_type type);
/* -1 if there is none, or `name` is NULL. */
int event_type_named(const char *name);
/* Whether it is something that an agent said, as opposed to the runner. */
bool event_is_from_agent(const struct event *event);

/* Appends one JSON object with no line end. Members that are NULL, 0 or false are left out, except a known
 * cost and an enum's value that has a name. */
void event_encode(const struct event *event, GString *out);
/* The event borrows from `object`. False if its type is unknown, or a word in it that stands for an enum. */
bool event_decode(const json_t *object, struct event *event);
/* The same from a line of JSON. Returns what the event borrows from, as a new reference; or NULL. */
json_t *event_parse(const char *line, size_t size, struct event *event);

/* These two return the owner of the replacements, which must outlive the event; or NULL if there are none. */
/* Masks the members that hold what users, commands or agents wrote. */
struct arena *event_mask(struct event *event, const struct mask *mask);
/* Keeps only the first and last `half` bytes of an agent's text or output. */
struct arena *event_shorten(struct event *event, size_t half);
