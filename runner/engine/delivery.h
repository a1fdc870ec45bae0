/* delivery.h: under `land: branches`, makes the commit and the branch of a change. */
#pragma once

#include "runner/engine/landing.h"

/* Performs an ACTION_DELIVER. */
void delivery_start(const struct job_host *host, const struct action *action, landing_answer *answer,
                    void *data);
/* Says what the user has not committed, since no branch will have that. It blocks. */
void delivery_tell_of_uncommitted(const struct job_host *host);
