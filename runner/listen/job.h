/* job.h: the run of a plan for one fact, in a process of its own that is cancelled if its worker dies.
 * An earlier run for the same fact is resumed, or only reported if it passed.
 * A worker has at most one job at a time. */
#pragma once

#include "runner/session/session.h"

struct job;

/* Loads the session's plan with stand-ins for a fact's params. False after printing its errors. */
bool job_load_plan(struct session *session);
/* Whether the plan of `model` would still load so. */
bool job_plan_loads(const struct session *model);
bool job_has_passed(const struct session *model, const char *root, const char *fact);

/* `model` has the options, and the plan as job_load_plan left it. Never NULL: a job that cannot start has
 * failed. */
struct job *job_start(const struct session *model, const char *root, const json_t *fact);
/* Has the job stopped at this monotonic time, even if the caller is blocked then. Replaces an earlier one. */
void job_stop_at(struct job *job, gint64 time);
/* Its run says that `signal` cancelled it. */
void job_stop(struct job *job, int signal);
bool job_was_stopped(const struct job *job);
/* The payload that says how it ended, which the job owns; NULL until then, unless told to `wait`. */
json_t *job_result(struct job *job, bool wait);
/* Stops it and waits, if it has not ended. */
void job_free(struct job *job);
