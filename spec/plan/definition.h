/* definition.h: a node as resolved, in JSON: defaults applied and values filled in, but for those that
 * read a need. It is what the journal records of a node, and holds no path of this machine. */
#pragma once

#include "spec/plan/plan.h"

json_t *node_definition(const struct plan *plan, const struct node *node);

/* These decide whether, how long and how often to try. Work that passed under one value would pass under
 * another, so raising a default time-out does not buy every finished agent again. */
bool definition_key_is_limit(const char *key);
