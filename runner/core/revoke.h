/* revoke.h: fails a passed node, which withholds its change. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

struct revocation {
    const char *node;
    const char *source;  /* the node whose failure this one follows from, or NULL */
    bool is_own_fault;   /* so its error is VERIFY_FAILED, not CONFLICT */
    bool is_undelivered; /* nothing is wrong with its work */
};

/* Returns the node if its attempt has been given evidence that earns it another, or else NULL. */
const struct node *revoke_pass(struct change_graph *graph, struct output *output,
                               struct revocation revocation, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Does so for each of `changes` whose edit to a test has been found, by another node's check, to be all that
 * made that check pass. */
void revoke_discredited(struct change_graph *graph, struct output *output, const GPtrArray *changes);

/* As revoke_pass, for a change that does not merge. */
const struct node *revoke_for_conflict(struct change_graph *graph, struct output *output,
                                       struct conflict conflict);
/* Of two changes that do not go together, the later is sent back. True if it should be `earlier` after all,
 * since only that one's agent has an attempt left. */
bool revoke_prefers_earlier(const struct change_graph *graph, const struct change *later,
                            const struct change *earlier);
