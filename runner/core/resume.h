/* resume.h: works out what a run still has to do under the plan as it is now, and records that. `mask` is the
 * one that the run's events go through. */
#pragma once

#include "runner/core/output.h"

/* Whether the cells or tasks of the node should be laid out again first, so that their nodes keep their
 * results. */
bool resume_should_grow(const struct plan *plan, const struct run_state *state, const struct mask *mask,
                        const struct node *node);

/* Afterwards each node of the plan is either over and kept, or pending. `dirty`, which may be NULL, says by
 * index how the files that a node's work rests on have changed, if they have. */
void resume_nodes(const struct plan *plan, const struct run_state *state, const struct mask *mask,
                  char *const *dirty, struct event_sink sink);
