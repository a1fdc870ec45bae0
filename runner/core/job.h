/* job.h: a piece of work that the core hands to an executor, and what comes back. A job starts from the
 * project's tree with its `layers` on top. It never changes, and lives until its result has been given to the
 * core. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

enum job_kind {
    JOB_ATTEMPT, /* the node's latest attempt, which has just been recorded as started */
    JOB_RESUME,  /* the checks of that attempt, whose work was done before an interruption */
    JOB_RECHECK, /* a passed node's `run` and `file` checks, on other changes */
    JOB_PROBE,   /* one such check, for a bisection */
};

struct job {
    enum job_kind kind;
    const struct node *node;
    const struct attempt_state *attempt;
    GPtrArray *layers; /* of struct change, in order. Those that have landed are in the tree already */

    const struct assignment *assignment;  /* NULL unless an agent is to work */
    const struct attempt_state *recorded; /* in a replay, the attempt that stands in for the work */
    bool was_looked_up;                   /* in the cache, which may then store its result */
    bool cleans_up;                       /* so a halt spares it for a while */
    bool is_unconfined; /* a plain command on accepted changes, which may write wherever it could from the
                           tree */

    int batch; /* rechecks that share this number have the same layers; 0 for none */
    struct probe {
        int number;        /* among the node's probes, from 1 */
        int check;         /* its index */
        GPtrArray *absent; /* the changes that it must not see, even if they have landed; or NULL */
    } probe;
};

struct job_result {
    struct problem problem;
    struct digest failure; /* of a probe: the digest of how its check failed */
};

/* Whether the job is the node's own attempt, and so ends by recording that the attempt has. */
static inline bool job_is_attempt(const struct job *job) {
    return job->kind == JOB_ATTEMPT || job->kind == JOB_RESUME;
}

/* That of its checks. */
static inline enum occasion job_occasion(const struct job *job) {
    if (!job_is_attempt(job))
        return job->kind == JOB_PROBE ? OCCASION_BISECT : OCCASION_RECHECK;
    return job->attempt->index ? OCCASION_VERIFY : OCCASION_BASELINE;
}

/* Whether it works on a workspace, and not in the user's tree. */
static inline bool job_has_workspace(const struct job *job) {
    return job->node->isolated || job->layers->len || job->attempt->change || !job_is_attempt(job) ||
           (job->recorded && job->recorded->change);
}
