/* output.h: all that leaves the core: events, which are recorded at once, and actions, which wait to be
 * taken. */
#pragma once

#include "runner/core/job.h"

enum action_kind {
    ACTION_START_JOB, /* answered by INPUT_JOB_DONE */
    ACTION_STOP_JOBS, /* all that are under way, for `reason`; those that clean up only if it `is_final` */
    ACTION_LOOK_UP,   /* `node` in the cache, as it would be with `changes`; answered by INPUT_LOOKED_UP */
    ACTION_FORGET,    /* the cached result of `node` under `key`, for `reason` */
    ACTION_GROW,      /* the plan, by the cells or tasks of `node`; answered by INPUT_GREW */
    ACTION_FIT,       /* merge `changes` in order, without those that conflict; answered by INPUT_FITTED */
    ACTION_LAND,      /* put `changes`, as merged, into the tree, all or none; answered by INPUT_LANDED */
    ACTION_DELIVER, /* make a branch of the last of `changes`, which is `node`'s; answered by INPUT_DELIVERED
                     */
};

/* When the tree last changed. Each time is 0 if it was not looked for. */
struct tree_mark {
    gint64 edited; /* by anyone */
    gint64 landed; /* by a landing of any run */
};

/* The answer to ACTION_LOOK_UP. */
struct lookup_result {
    bool is_hit;
    struct digest inputs, key; /* empty where there is none */
};

/* The answer to ACTION_FIT. */
struct fit {
    const struct conflict *conflicts;
    size_t n_conflicts;
    json_t *merged; /* as in a changes_merged */
    struct tree_mark mark;
    bool tells_nodes_apart; /* as for a recheck */
};

/* The answer to ACTION_LAND. Nothing has landed unless all of it is 0. */
struct landing_result {
    struct conflict conflict; /* a file is not as it was at the fit */
    bool is_outdated;         /* nor is the tree's mark */
    bool was_overtaken;       /* that is because another run has landed */
    bool failed;              /* and a halt has been given */
};

/* The answer to ACTION_DELIVER. */
struct delivery {
    const char *branch, *commit;
    const char *refusal; /* why there is none; or NULL */
};

/* What it points to lasts until it has been answered, or else as long as the run's state. */
struct action {
    enum action_kind kind;
    const struct job *job;
    const struct node *node;
    const GPtrArray *changes;
    const char *key, *reason;
    bool is_final;
    bool may_check;        /* of a fit: checks may follow, so its answer must have what they go by */
    struct tree_mark mark; /* of a landing: what the tree's must still be */
};

/* Gives the event its seq and time, and applies it to the run's state before it returns. */
struct event_sink {
    void (*record)(void *data, struct event *event);
    void *data;
};

struct output *output_new(struct event_sink sink);
void output_free(struct output *output);

void output_record(struct output *output, struct event *event);
void output_act(struct output *output, struct action action);
/* Asks for the result that this attempt stored to be forgotten, if it stored one. */
void output_forget(struct output *output, const struct node *node, const struct attempt_state *attempt,
                   const char *reason);
/* Removes the oldest action. False if there is none. */
bool output_take(struct output *output, struct action *action);

/* Takes the job's lists, and keeps a copy of it until output_end_job. */
const struct job *output_start_job(struct output *output, struct job job);
void output_end_job(struct output *output, const struct job *job);
/* Whether a job that is under way passes the test. */
bool output_has_job(const struct output *output, bool (*test)(const struct job *job, const void *data),
                    const void *data);
