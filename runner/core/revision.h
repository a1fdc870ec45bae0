/* revision.h: `revise`: a reviewer's rejection sends back the nodes that its findings name. They, whatever
 * was built on them, and the review then run again. That waits until none of those is under way; the rest of
 * the run goes on. A node that has broken another's check is sent back in the same way, for a repair. */
#pragma once

#include "runner/core/output.h"
#include "runner/core/schedule.h"

struct revisions *revisions_new(const struct plan *plan, const struct run_state *state,
                                struct output *output);
void revisions_free(struct revisions *revisions);

/* For a node whose last attempt is over. True if that was a rejection which will send work back. */
bool revisions_request(struct revisions *revisions, const struct node *node, bool is_halted);
/* Begins one revision that can begin now, and returns the nodes that it has reset; or NULL. */
GPtrArray *revisions_begin(struct revisions *revisions, const struct schedule *schedule);
/* Takes back one request, and returns its reviewer; or NULL. */
const struct node *revisions_give_up(struct revisions *revisions);

/* For a node that has been failed after it passed, and that has a repair left. */
void revisions_request_repair(struct revisions *revisions, const struct node *node);
/* Whether the node rests on one that waits for that, and so is not to start. */
bool revisions_hold_back(const struct revisions *revisions, const struct node *node);
/* Takes back all those requests. False if there was none. */
bool revisions_give_up_repairs(struct revisions *revisions);
