/* graph.h: judges a plan's graph as a whole. No recursion: a chain may be of any length. */
#pragma once

#include "spec/plan/plan.h"

/* The indices of all nodes, each after its needs, in the plan's arena. Diagnoses cycles. */
int *order_nodes(const struct plan *plan, struct diagnostics *diagnostics);
/* A file that two commands produce. */
void refuse_shared_outputs(const struct plan *plan, struct diagnostics *diagnostics);
/* An input that another node produces, with no order between the two. The plan must have no base. */
void refuse_unordered_inputs(const struct plan *plan, struct diagnostics *diagnostics);
