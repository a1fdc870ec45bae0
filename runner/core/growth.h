/* growth.h: adds to a plan the nodes that a run has computed. It may read files. */
#pragma once

#include "runner/core/needs.h"

/* Lays out the cells of a matrix, or the tasks of a planner, unless that has been done. Returns why it cannot
 * be, for the caller to free; or NULL. */
char *growth_apply(struct plan *plan, const struct node *node, struct need_source *needs);
/* For a resume: lays out each computed matrix and each planner's graph that still stands. */
void growth_restore(struct plan *plan, const struct run_state *state, const struct mask *mask);
