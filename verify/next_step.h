/* next_step.h: what a node does next. It is decided from the run's state alone, so a resumed node goes on
 * exactly as it would have. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

struct next_step {
    bool is_over;
    enum stop_reason stop_reason; /* if it is */
    enum attempt_kind kind;       /* of the next attempt, if it isn't */
    bool awaits_review;           /* that comes first */
    gint64 backoff;               /* which retry in a row that is, or 0 */
};

struct next_step next_step_of(const struct node *node, const struct node_state *state);
