/* approval.h: an `approval` check: asking a person about an agent's work or a command that is to start, and
 * acting on the answer. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/needs.h"
#include "runner/core/node_end.h"
#include "runner/core/output.h"

enum approval_step {
    APPROVAL_GIVEN, /* or none is needed */
    APPROVAL_ASKED,
    APPROVAL_REVISE,  /* the agent has been sent back with the person's words */
    APPROVAL_REFUSED, /* the node ends as *refusal says */
};

/* For an agent whose work has passed all its other checks, or a command that is about to go on. */
enum approval_step approval_settle(const struct change_graph *graph, struct output *output,
                                   struct need_source *needs, const struct node *node,
                                   struct node_end *refusal);
/* For a command whose work is over: adds the approval that it had to the checks of its attempt. */
void approval_record_given(const struct change_graph *graph, struct output *output, const struct node *node);
