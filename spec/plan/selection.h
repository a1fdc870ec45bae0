/* selection.h: what the names that --only and --from take stand for, and the nodes that they leave out. */
#pragma once

#include "spec/plan/plan.h"

/* Of int: the indices of the nodes that a node's id, a matrix, a cell, an include or an output's path stands
 * for, as the plan is laid out now. Until a computed matrix has cells, its stand-in answers for each. */
GArray *selection_named(const struct plan *plan, const char *name);

/* Sets `left_out` in a plan that has just been laid out. `only` and `from` are lists of names, or NULL. */
void select_nodes(struct plan *plan, const json_t *only, const json_t *from, struct diagnostics *diagnostics);
/* The same for a plan whose own nodes are the cells of this computed matrix, before they have parts. */
void select_cells(struct plan *plan, const struct group *group, struct diagnostics *diagnostics);
