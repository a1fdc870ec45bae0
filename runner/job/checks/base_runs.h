/* base_runs.h: what each check did on the tree before the changes that it judges. A result is kept for its
 * command and its tree, and serves every job of the run. */
#pragma once

#include "runner/job/checks/outcome.h"
#include "runner/job/execution.h"

struct base_runs *base_runs_new(void);
void base_runs_free(struct base_runs *runs);
/* A plain command has run, so the user's tree may not be what it was. */
void base_runs_outdate(struct base_runs *runs);
/* Keeps the outcomes of the job's checks, since its tree may be another job's base. */
void base_runs_keep(struct execution *execution, const GPtrArray *outcomes);

struct base_result {
    struct test_results *results; /* or NULL */
    bool passed, succeeded;
    bool was_idle;  /* make had nothing to do */
    bool was_cut;   /* by a time limit */
    bool was_alone; /* it ran while its job did nothing else */
    struct digest failure;
};

/* One job's share of them. It lives as long as the job. The base tree is the job's own, less `suspects`.
 * NULL stands for the change that its agent has yet to make. */
struct bases *bases_new(struct execution *execution, struct due_checks checks, const GPtrArray *suspects);
/* NULL unless it is at hand. */
const struct base_result *bases_get(const struct bases *bases, const struct due_check *due);

/* Starts the runs that no job has, to go on beside the agent's work. */
void bases_start(struct bases *bases);

/* Each of the rest calls `then` once it is done, at once or from the loop. */
typedef void bases_done(void *data);
/* Waits for those runs, so that the job's own checks have the machine's ports to themselves. One that has
 * gone silent is given up. */
void bases_await(struct bases *bases, bases_done *then, void *data);
/* Gets the results for `wanted`, which is a list of outcomes. */
void bases_obtain(struct bases *bases, const GPtrArray *wanted, bases_done *then, void *data);
/* The same by a run of their own, alone and on the tree as it is now, with `extra` on top if it is not NULL.
 */
void bases_repeat(struct bases *bases, const GPtrArray *wanted, const struct change *extra, bases_done *then,
                  void *data);
/* Stops the run that this job started, if that goes on. The job may end only afterwards. */
void bases_close(struct bases *bases, bases_done *then, void *data);
