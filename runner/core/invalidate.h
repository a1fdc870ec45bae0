/* invalidate.h: spreads "this node's work is to be redone" to the work that rests on it. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

/* What a node rests on that is to be redone. Each is NULL if there is none. */
struct undermined {
    const struct node *need;
    const char *base; /* the author of a change that has not landed, and that the node's own was made on */
};

/* Asks `redo` about each node in order, again and again, and marks it in `redone`, by index, if that says so.
 * Ends once no more are marked. */
void invalidate(const struct plan *plan, const struct run_state *state, bool *redone,
                bool (*redo)(void *data, const struct node *node, struct undermined by), void *data);

/* The author of one of the changes with these seqs, if it has not landed and is to be redone or has left the
 * plan, and `change`, which may be NULL, cannot spare it. */
const char *invalidate_find_base(const struct plan *plan, const struct run_state *state, const json_t *seqs,
                                 const struct change *change, const bool *redone);
