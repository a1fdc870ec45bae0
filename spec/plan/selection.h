/* selection.h: what the names that --only and --from take stand for. */
#pragma once

#include "spec/plan/plan.h"

/* Of int: the indices of the nodes that a node's id, a matrix, a cell, an include or an output's path stands
 * for, as the plan is laid out now. Until a computed matrix has cells, its stand-in answers for each. */
GArray *selection_named(const struct plan *plan, const char *name);
