/* attribution.h: which MAST modes a node's attempts show, and the events that show them.
 * A pure function of the run's state, so a stored run gives the same findings as a live one. */
#pragma once

#include "attribution/mast.h"
#include "spec/trace/state.h"

struct citation {
    gint64 event; /* its seq */
    char *text;
};

struct signal {
    enum mast_code mode;
    double confidence; /* a rule's fixed rank among the others, not a measured probability */
    gint64 attempt;
    GArray *evidence; /* of struct citation; never empty */
};

typedef struct attribution {
    GPtrArray *signals; /* the latest attempt's first, and of those the most confident first */
    /* NULL unless an agent failed and its last attempt shows why. A crash has no mode. */
    const struct signal *primary;
} Attribution;

struct attribution *attribute_node(const struct node_state *node);
void attribution_free(struct attribution *attribution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attribution, attribution_free)
