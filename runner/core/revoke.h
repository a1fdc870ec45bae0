/* revoke.h: fails a passed node with CONFLICT, which withholds its change. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

#define STALE_MESSAGE                                                                                        \
    "%s was changed in the project after this node's workspace was made, and that version stays" HINT        \
    "resume to redo the node on it; its own version is in its patch"

/* `source` is the node whose failure this one follows from, or NULL. */
void revoke_pass(struct change_graph *graph, struct output *output, const char *id, const char *source,
                 const char *format, ...) G_GNUC_PRINTF(5, 6);
