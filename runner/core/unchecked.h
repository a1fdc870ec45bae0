/* unchecked.h: which passed checks have not seen which changes. It only reads the plan and the state. Every
 * list is the caller's to free. */
#pragma once

#include "runner/core/change_graph.h"

/* The nodes whose lasting checks must pass on the tree with `changes` added, in the order in which they
 * passed. `edited` is when a file of the tree last changed, or 0 if that is not known. */
GPtrArray *unchecked_nodes(const struct change_graph *graph, const GPtrArray *changes, gint64 edited);
/* Whether the node's pass itself is still in question, and not only what others might do to it: its change
 * has yet to land, or it was made on one that never will. */
bool unchecked_is_provisional(const struct change_graph *graph, const struct node *node);
/* Whether the node's checks have a say in the change. What a command does after a node, or beside one that
 * ran in the tree, is the plan's own intent. */
bool unchecked_binds(const struct change_graph *graph, const struct node *node, const struct change *change);
