/* change_graph.h: which accepted changes a node builds on, and which may land. It only reads the plan and the
 * state. Every list is of `struct change` unless it says otherwise, in the order in which they apply, and is
 * the caller's to free. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

struct change_graph {
    const struct plan *plan;
    const struct run_state *state;
    gint64 seq_at_start;              /* events up to this one are from before a resume */
    const struct run_state *recorded; /* the run that a replay repeats, or NULL */
    bool had_conflict;                /* set by whoever fails a passed node */

    /* What it has worked out for a plan of `n_nodes`. */
    int n_nodes;
    bool *followers; /* the nodes with an ancestor that works on a workspace */
    bool has_editing_commands;
    GArray *authors; /* the index of each landable change's node, or -1 */
};

struct change_graph *change_graph_new(const struct plan *plan, const struct run_state *state,
                                      const struct run_state *recorded);
void change_graph_free(struct change_graph *graph);

/* Those that belong to passed nodes, change something, and have yet to land. */
GPtrArray *change_graph_waiting(const struct run_state *state);
/* What `change` was made on, less what has landed or been dropped since. */
GPtrArray *change_graph_bases(const struct run_state *state, const struct change *change);
/* Whether the change may go on without `base`, which it was made on but does not need. A merge and its checks
 * will tell whether it still works. */
bool change_graph_can_spare(const struct plan *plan, const struct change *change, const struct change *base);
/* Whether it was made on another agent's change only to avoid a conflict, which does not tie their fates. */
bool change_graph_is_independent(const struct plan *plan, const struct change *change,
                                 const struct change *base);
/* A change that this one builds on and cannot spare, and that will never land; or NULL. */
const struct change *change_graph_lost_base(const struct change_graph *graph, const struct change *change);
/* The accepted changes that the node's latest attempt found in place, landed or not. */
GPtrArray *change_graph_inherited(const struct plan *plan, const struct run_state *state,
                                  const struct node *node);

/* The waiting changes of the node's ancestors and of those that it takes turns with, and all that they build
 * on. After a conflict, it is the newest base that there is. */
GPtrArray *change_graph_stack(struct change_graph *graph, const struct node *node);
/* Those of a command's stack that it may not see: they are held, and it does not need their authors. */
GPtrArray *change_graph_unapproved(const struct change_graph *graph, const struct node *node,
                                   const GPtrArray *stack);
/* What the node's workspace holds: its stack, less those. */
GPtrArray *change_graph_layers(struct change_graph *graph, const struct node *node);
/* The id of an ancestor that has failed since it passed, or NULL. */
const char *change_graph_find_revoked(const struct change_graph *graph, const struct node *node);

/* Those of `changes` that still wait for a reviewer's approval, or build on one that waits for that or for a
 * person's. */
GPtrArray *change_graph_held(const struct change_graph *graph, const GPtrArray *changes);
/* The nodes that follow the change's author, are to give a verdict, and have not approved. */
GPtrArray *change_graph_reviewers(const struct change_graph *graph, const struct change *change);

/* Whether it has something to put in a branch, and has yet to get one. */
static inline bool change_graph_lacks_branch(const struct change *change) {
    return !change->commit && change_touches_sources(change);
}
/* Whether the last of them was made on all the others, so that there is nothing to merge. */
bool change_graph_is_chain(const GPtrArray *changes);
/* Whether the change's author needs the node, directly or not. */
bool change_graph_follows(const struct plan *plan, const struct change *change, const struct node *node);
/* When the node's checks ran. No landing overlaps them, but one may come before the node's end, as during a
 * review. */
gint64 change_graph_checked_at(const struct node_state *node);
/* A time at which they had yet to look at any file. */
gint64 change_graph_checks_began(const struct run_state *state, const struct node_state *node);
/* Whether the change was there then. */
bool change_graph_has_seen(const struct node_state *node, const struct change *other);
