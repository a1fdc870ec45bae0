/* write_conflicts.h: finds writers that will take turns: neither needs the other, and both may change one
 * file. To stay linear it may miss a pair in a huge plan; it never names one wrongly. */
#pragma once

#include "spec/plan/plan.h"

/* For each node, a conflict that comes before it in the plan's order, or NULL. The caller frees the array. */
const struct node **write_conflicts_find(const struct plan *plan);
