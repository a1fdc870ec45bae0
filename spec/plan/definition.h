/* definition.h: a node as resolved, in JSON: defaults applied and values filled in, but for those that
 * read a need. It is what the journal records of a node, and holds no path of this machine. */
#pragma once

#include "spec/plan/plan.h"

json_t *node_definition(const struct plan *plan, const struct node *node);
