/* core.h: every decision of a run. Inputs go in, and events and actions come out. It does no I/O and reads no
 * clock, so the same inputs give the same run, and a simulator can drive it as the engine does.
 *
 * The caller loops: it takes actions until there is none, performs them, and gives the core each answer as an
 * input. The core never calls back but to record an event, so an input may be given while an action is being
 * performed. Times are in microseconds, on any steady clock. */
#pragma once

#include "runner/core/needs.h"
#include "runner/core/output.h"

/* All of it must outlive the core. */
struct core_config {
    const struct plan *plan;
    const struct run_state *state; /* each node is planned, and is either pending or over */
    struct event_sink sink;
    struct need_source *needs;
    const gint64 *durations; /* expected of each node, 0 where unknown; or NULL. Only core_new reads it */
    int jobs, agents;        /* the most nodes that hold a slot at once, and the most agents at work */
    bool agents_unmetered;   /* agent nodes take no slot */
    bool fail_fast, has_cache;
    const struct run_state *recorded; /* the run that a replay repeats, or NULL */
    guint32 seed;
};

/* What a node waits for. */
enum node_phase {
    PHASE_QUEUED,   /* its needs, a slot, or a node that it may not run beside */
    PHASE_VERDICT,  /* the review of a change that it may not see until then */
    PHASE_MERGE,    /* the landing of the changes that it needs, or their checks */
    PHASE_TURN,     /* its turn to resolve a conflict */
    PHASE_APPROVAL, /* a person */
    PHASE_GROW,     /* its cells, or the tasks that it has planned */
    PHASE_CACHE,    /* a look at the cache */
    PHASE_AGENT,    /* an agent and a share of the budget */
    PHASE_RUNNING,  /* its job */
    PHASE_RETRY,    /* the end of a back-off */
    PHASE_REVIEW,   /* the reviewer of its `review` check */
    PHASE_REVISION, /* a pause in the work that it has rejected, so as to send that back */
    PHASE_BISECT,   /* the search for the change that broke its check */
    PHASE_DONE,
};

enum input_kind {
    INPUT_JOB_DONE,
    INPUT_PROVIDER_FAULT, /* of a job that goes on */
    INPUT_LOOKED_UP,
    INPUT_GREW,
    INPUT_FITTED,
    INPUT_LANDED,
    INPUT_DELIVERED,
    INPUT_ANSWERED, /* a person's answer about some node has been recorded */
    INPUT_HALT,     /* nothing more may start, but for a while what cleans up. The first reason stands */
};

/* The core copies what it keeps. */
struct core_input {
    enum input_kind kind;
    const struct job *job;
    const struct node *node;
    union {
        struct job_result job_done;
        struct provider_trouble {
            enum provider_fault cause;
            const char *text;
            gint64 delay;
        } provider_fault;
        struct lookup_result looked_up;
        struct {
            const char *error;       /* why the plan could not grow, or NULL */
            const gint64 *durations; /* as in the config */
        } grew;
        struct fit fitted;
        struct landing_result landed;
        struct delivery delivered;
        struct {
            const char *reason;
            bool is_timeout;
            bool is_final; /* not even a node that cleans up may go on */
        } halt;
    };
};

struct core *core_new(const struct core_config *config);
/* It may be under way. */
void core_free(struct core *core);
/* Adds an attempt of an earlier run to what `adaptive` routing goes by. */
void core_learn(struct core *core, const struct event *attempt_finished);

void core_apply(struct core *core, gint64 now, const struct core_input *input);
/* False if there is nothing to do until the next input, or until core_wake_time. */
bool core_next(struct core *core, gint64 now, struct action *action);
/* 0 if time alone will change nothing. */
gint64 core_wake_time(const struct core *core);

/* Once core_next is false: whether every node is over or waits for a person, and what may land has. */
bool core_is_done(const struct core *core);
/* NULL unless it was halted. */
const char *core_halt_reason(const struct core *core);
