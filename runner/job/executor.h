/* executor.h: the ways of carrying a job out. All go through the same steps, in pipeline.c, and differ in
 * where the work comes from. */
#pragma once

#include "runner/cache/run_cache.h"
#include "runner/job/execution.h"

/* What the work of an attempt came to. */
struct work {
    struct cache_job *cache; /* given; NULL if the run has no cache */
    struct event ended; /* a work_finished, which is held back so that it is saved together with the change */
    bool has_ended;     /* false if it never began */
    struct subject output; /* all of it, and unmasked */
    struct subject errors; /* as much of its stderr as there is */
};

/* Each function but `carry` is a step, which ends by calling execution_continue. */
struct executor {
    bool runs_work; /* the node's own command or agent, so it needs its `setup` */
    /* Optional: follows the usual preparation. */
    void (*prepare)(struct execution *execution);
    /* Optional: the edits that the workspace starts with, in place of those that a repair or revision keeps.
     */
    struct edits (*carry)(struct execution *execution);
    /* Does the work, in the open workspace if there is one. */
    void (*work)(struct execution *execution, struct work *work);
    /* In place of that, and of the workspaces and checks around it. */
    void (*delegate)(struct execution *execution);
};

extern const struct executor local_executor, cached_executor, replayed_executor, remote_executor;

/* Carries the job out. The host's listener hears of its end. */
void executor_run(const struct executor *executor, struct execution *execution);
