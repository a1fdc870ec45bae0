/* revoke.h: fails a passed node, which withholds its change. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

#define STALE_MESSAGE                                                                                        \
    "%s was changed in the project after this node's workspace was made, and that version stays" HINT        \
    "resume to redo the node on it; its own version is in its patch"

struct revocation {
    const char *node;
    const char *source; /* the node whose failure this one follows from, or NULL */
    bool is_own_fault;  /* so its error is VERIFY_FAILED, not CONFLICT */
};

void revoke_pass(struct change_graph *graph, struct output *output, struct revocation revocation,
                 const char *format, ...) G_GNUC_PRINTF(4, 5);
