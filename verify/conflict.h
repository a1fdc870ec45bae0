/* conflict.h: a change that does not go together with another, or with the user's edits: how that is
 * recorded, and whether its agent gets an attempt to resolve it. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

#define UNRESOLVED_HINT                                                                                      \
    HINT "its work is kept: see `fleetrun diff`. Resume to redo the node on the project as it is now"
#define CONFLICT_HINT UNRESOLVED_HINT ", or give it `repair` for more attempts"

/* The caller frees it. */
char *conflict_describe(struct conflict conflict);
/* The check_finished that fails an attempt with a conflict in text, less its node and attempt. It borrows
 * `message`. */
struct event conflict_event(struct conflict conflict, const char *message);

/* The last of `landed` to have written the path since the event `since`, and that `change` was not made on;
 * or NULL. */
const struct change *conflict_find_landed(const GPtrArray *landed, const struct change *change, gint64 since,
                                          const char *path);

/* The check that failed the attempt with a conflict, or NULL. */
const struct check_result *conflict_of(const struct attempt_state *attempt);
/* The node's latest attempt of this round that had one, or NULL. */
const struct attempt_state *conflict_subject(const struct node_state *node);
/* Whether a conflict of this attempt would be followed by another. */
bool conflict_earns_attempt(const struct node *node, const struct attempt_state *attempt);
