/* trace.h: what agents were told, said and did, as a list of steps. It is the one form that attribution
 * reads, whether the steps come from our own events or from another tool's log. All of it lives in its arena.
 */
#pragma once

#include "spec/event/event.h"
#include "spec/text/arena.h"

/* Past this, a trace takes no more steps, and is marked as cut. */
enum { TRACE_STEP_LIMIT = 1000 * 1000 };

enum step_kind {
    STEP_INSTRUCTION, /* from the system or a person: never an agent's doing */
    STEP_MESSAGE,
    STEP_CALL,
    STEP_RESULT, /* of a call, or of code that a message held */
    STEP_ANSWER,
    STEP_COMPACTION, /* the agent's history was summarised or cut here */
};

struct step {
    gint64 at; /* an event's seq, or a 0-based position in another tool's log; steps may share one */
    enum step_kind kind;
    const char *agent; /* who spoke or called, and for a result who gave it; NULL if the log doesn't say */
    const char *to;    /* whom a message addresses, where the log says; or NULL */
    const char *text;  /* never NULL; a call's whole input. Perhaps only its two ends: see `kept` */
    size_t size;       /* of the whole text */
    guint64 hash;      /* of the whole text, and of a call's tool */
    const char *name, *label; /* of a call: its tool's own name; that with its main argument, on one line */
    int pair;                 /* the index of a call's result, or of a result's call; -1 for none */
    bool thought;             /* a message that the agent keeps to itself */
    bool edits, exercises;    /* of a call: see call.h */
    bool opaque;              /* of a call: its tool is of no known kind, or delegates, so may do anything */
    bool failed;              /* of a result, if the log says so */
};

struct trace {
    struct arena *arena;
    const char *task; /* never NULL */
    GArray *steps;    /* of struct step */
    size_t kept;      /* how much is kept of each end of a long text; 0 keeps all */
    bool cut;
    bool unanswered; /* an imported stream ended with no whole answer */
    GHashTable *open_calls;
};

struct trace *trace_new(struct arena *arena, size_t kept);

/* Takes `at`, `kind`, `agent`, `to`, `text`, `thought` and `failed` from `step`, and copies what they point
 * to. For anything but a call or its result. */
void trace_add(struct trace *trace, struct step step);
/* Adds the step that an event stands for, if any, at its `seq`, and pairs a result with its call by `id`. */
void trace_add_event(struct trace *trace, const struct event *event, const char *agent);

static inline int trace_length(const struct trace *trace) {
    return (int)trace->steps->len;
}

static inline const struct step *trace_step(const struct trace *trace, int index) {
    return &g_array_index(trace->steps, struct step, index);
}

/* The first step at this place, or NULL. */
const struct step *trace_step_at(const struct trace *trace, gint64 at);
