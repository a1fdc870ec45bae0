/* checks.h: the steps that carry out a node's checks, in order, and its `setup`, which is run like one. All
 * checks run, so that a repair hears of every failure. */
#pragma once

#include "runner/job/execution.h"

/* `output` is that of the work, which only OCCASION_VERIFY judges. */
void checks_run(struct execution *execution, enum occasion occasion, struct subject output);

enum setup_purpose { SETUP_FOR_WORK, SETUP_FOR_CHECKS };
void checks_run_setup(struct execution *execution, enum setup_purpose purpose, enum occasion occasion,
                      bool carries_edits);
