/* prepare.h: what is settled before a job starts anything. Each may fail it. */
#pragma once

#include "runner/job/execution.h"

/* Sets its `dir`. */
void prepare_folder(struct execution *execution);
/* Holds all of the node's programs to the fleet's policy, so that no agent is paid for work that could not be
 * checked. */
void prepare_policy(struct execution *execution);
