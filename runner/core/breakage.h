/* breakage.h: what follows when a check that had passed fails on a landing's changes: which node fails, with
 * what evidence, and whether that is a conflict or its own fault. */
#pragma once

#include "runner/core/inquest.h"

struct breakage {
    const struct node *node; /* whose check it is */
    const char *why;         /* what its job said */
    struct blame blame;
    const GPtrArray *changes; /* of the landing */
};

/* Returns whether it has failed a node. *sent_back is that node if it is to have another attempt, or NULL. */
bool breakage_settle(struct change_graph *graph, struct output *output, struct breakage breakage,
                     const struct node **sent_back);
/* Says which branches fail together, and how. The caller frees it. */
char *breakage_describe(struct breakage breakage);
