/* attribution.h: which MAST modes a node's attempts show, and the events that show them.
 * A pure function of the run's state, so a stored run gives the same findings as a live one. */
#pragma once

#include "attribution/blame.h"
#include "attribution/mast.h"
#include "spec/event/state.h"

struct citation {
    gint64 at; /* an event's seq, or a step's place in another tool's log */
    char *text;
};

struct signal {
    enum mast_code mode;
    double confidence; /* a rule's fixed rank among the others, not a measured probability */
    gint64 attempt;    /* 0 in another tool's log */
    GArray *evidence;  /* of struct citation; never empty */
    bool by_model;
};

typedef struct attribution {
    GPtrArray *signals; /* the latest attempt's first, and of those the most confident first */
    /* NULL unless an agent failed and its last attempt shows why, or got past a later command's tests. A
     * crash has no mode. */
    const struct signal *primary;
    struct blame blame;        /* empty for a node that did not fail by its agent's doing */
    struct attribution *judge; /* a model's second opinion, or NULL */
    json_t *opinion;           /* in that one: as recorded */
} Attribution;

struct attribution *attribute_node(const struct node_state *node);
/* For another tool's log, which does not say whether the work was any good. `trace` must outlive the result.
 */
struct attribution *attribute_trace(const struct trace *trace);
void attribution_free(struct attribution *attribution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attribution, attribution_free)
