/* lines.h: the log that a person reads: a line for each node as it ends, and for a failure its reasons.
 * Each function appends whole lines of plain text, with no control characters. */
#pragma once

#include "spec/event/state.h"

/* For an event that `state` has just folded. Most have none. */
void lines_of_event(GString *out, const struct run_state *state, const struct event *event);
/* Of a failure, or of a pass that is worth less than it seems. */
bool lines_tell_of_trouble(const struct run_state *state, const struct event *event);
/* Each attempt of a node, then how it ended. */
void lines_of_node(GString *out, const struct run_state *state, const struct node_state *node);
/* How each node of a stored run ended. */
void lines_of_run(GString *out, const struct run_state *state);
