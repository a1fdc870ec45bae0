/* needs.h: what a node can learn from its needs once they are over: their values, and whether it should run.
 */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/scope.h"

/* Must outlive the scopes made from it. */
struct need_source {
    const struct run_state *state;
    GHashTable *secret_outputs; /* node id → an output that the state holds only masked; or NULL */
    /* Optional: stands for the files and branches that say what a command will do. */
    struct digest (*digest_scripts)(const struct plan *plan, const struct run_state *state,
                                    const struct node *node);
};

struct scope needs_scope(const struct plan *plan, const struct node *node, struct need_source *source);

enum needs_answer { NEEDS_RUN, NEEDS_BLOCKED, NEEDS_CONDITION, NEEDS_ERROR };
/* By its `if`, or else by whether its needs passed. */
enum needs_answer needs_decide(const struct plan *plan, const struct node *node, struct need_source *source,
                               GError **error);

/* As node_skipped_by, in a run. */
const struct node *needs_find_skipped(const struct plan *plan, const struct node *node,
                                      const struct run_state *state);

/* Whether it is a command whose `if` holds although the run is no success, so that a halt spares it for a
 * while. The first says whether that could be so, before its needs are over. */
bool needs_may_clean_up(const struct node *node);
bool needs_cleans_up(const struct plan *plan, const struct node *node, struct need_source *source);
