/* launcher.h: the ways of starting fleetrun somewhere else. A new one is a function and a row in launcher.c.
 */
#pragma once

#include "runner/process/spawn.h"
#include "spec/plan/plan.h"

/* The command that runs one attempt of the node there. */
struct invocation *launcher_invocation(const struct launcher *launcher, const struct node *node,
                                       const char *run_id);
/* Cancels what the run may have left in a queue, and waits for the request to be taken. */
void launcher_sweep(const struct launcher *launcher, const char *run_id);
