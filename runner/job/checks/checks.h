/* checks.h: the steps that carry out a job's checks, and its `setup`, which is run like one. All checks run,
 * so that a repair hears of every failure. The functions that return nothing are steps. */
#pragma once

#include "runner/job/execution.h"

/* It lives as long as the job. */
struct checking *checks_new(struct execution *execution);

/* Whether the checks are to run on the base tree while the agent works. */
bool checks_have_base_run(const struct job *job);
void checks_start_base_run(struct checking *checking);
void checks_await_base_run(struct checking *checking);

/* Whether the job's own command may be a gate: a run of tests on what an agent has made. If it turns out to
 * be one, it is judged with the checks. */
bool checks_may_include_command(const struct execution *execution);
void checks_hear_command(struct checking *checking, struct subject output, struct subject errors);

/* `output` is that of the work, which only OCCASION_VERIFY judges. */
void checks_run(struct checking *checking, struct subject output);

enum setup_purpose { SETUP_FOR_WORK, SETUP_FOR_CHECKS };
void checks_run_setup(struct checking *checking, enum setup_purpose purpose, bool carries_edits);

/* The last of these steps, whatever became of the others. */
void checks_close(struct checking *checking);
