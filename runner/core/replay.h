/* replay.h: the decisions of a run in which a `recorded` one stands in for the commands and agents, so that
 * only its checks and contracts are carried out again. */
#pragma once

#include "runner/core/node_end.h"
#include "runner/core/output.h"
#include "verify/next_step.h"

/* The recorded attempt that is to stand in for the next one of `node`, a node of the new run; or NULL. */
const struct attempt_state *replay_next(const struct run_state *recorded, const struct node_state *node);
/* How a node ends that has none. */
struct node_end replay_end(const struct run_state *recorded, const struct node *node);
/* As next_step_of. `recorded` may be NULL; a replay can go no further than it did, and has nothing to wait
 * for. */
struct next_step replay_next_step(const struct run_state *recorded, const struct node *node,
                                  const struct node_state *state);
/* The recorded attempt that stood in for the node's latest, or NULL. */
const struct attempt_state *replay_last(const struct run_state *recorded, const struct node_state *node);
/* Which of two changes meets the other is a matter of timing, so a conflict that was resolved is taken as a
 * fact. Records that of the node's latest attempt, if it had one. */
void replay_repeat_conflict(const struct run_state *recorded, const struct run_state *state,
                            const struct node *node, struct output *output);

/* Records, for each node of the new run, how its verdict differs from the recorded one, if it does. */
void replay_compare(const struct run_state *recorded, const struct run_state *state, struct event_sink sink);
