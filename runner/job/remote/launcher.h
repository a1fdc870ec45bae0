/* launcher.h: the ways of starting fleetrun somewhere else. A new one is a function and a row in launcher.c.
 */
#pragma once

#include "runner/process/spawn.h"
#include "spec/plan/plan.h"

/* The command that runs one attempt of the node there. */
struct invocation *launcher_invocation(const struct launcher *launcher, const struct node *node,
                                       const char *run_id);
/* Whether its stderr, `said`, shows that asking the same again would be in vain. */
bool launcher_refused(const struct launcher *launcher, const char *said);
/* The command that cancels the run's jobs, for the caller to free. NULL if there can be none, or no launcher.
 */
GStrv launcher_sweeper(const struct launcher *launcher, const char *run_id);
/* Runs that, if it is not NULL, and waits for the request to be taken. */
void launcher_sweep(GStrv sweeper);
