/* review.h: a `review` check: calling its reviewer, and turning how that ended into the check's result.
 * `check` is its index among the node's. */
#pragma once

#include "runner/core/output.h"
#include "spec/plan/scope.h"

/* Resets the reviewer for the latest work of its owner, unless it has ended on that since `seq_at_start`.
 * Returns whether it did, and the reviewer must run. */
bool review_call(struct output *output, const struct run_state *state, const struct node *reviewer, int check,
                 gint64 seq_at_start);
/* For the scope's node. False, with nothing recorded, if the reviewer was turned away and there was no
 * review. */
bool review_record(struct output *output, struct scope scope, const struct node_state *reviewer,
                   const struct run_state *state, int check);
