/* root_cause.h: where a run's failures began, as opposed to where they showed. */
#pragma once

#include "spec/event/state.h"

/* The ids of the nodes that a failed node owes its failure to, each once. The caller frees the array. */
GPtrArray *root_cause_sources(const struct node_state *node);
/* True if the node failed through the doing of others alone. */
bool root_cause_is_elsewhere(const struct node_state *node);

/* The nodes where failure began, in the plan's order. One may have passed its own checks. With `counted`,
 * only the causes of failures that were not allowed. The caller frees the array. */
GPtrArray *root_causes(const struct run_state *state, bool counted);
