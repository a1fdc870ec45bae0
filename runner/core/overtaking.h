/* overtaking.h: an agent's checks run on the tree as it is by then. If they fail, and changes have landed
 * while it worked, this finds out whether one of those is the cause, which makes the failure a conflict. */
#pragma once

#include "runner/core/bisect.h"
#include "runner/core/change_graph.h"

/* For a node whose last attempt is over. NULL if there is nothing to find out. */
struct overtaking *overtaking_new(const struct change_graph *graph, const struct node *node);
void overtaking_free(struct overtaking *overtaking);

struct bisect *overtaking_search(const struct overtaking *overtaking);
/* Once that search is over. True if it has recorded a conflict. */
bool overtaking_conclude(const struct overtaking *overtaking, struct output *output);
