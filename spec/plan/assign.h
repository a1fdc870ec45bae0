/* assign.h: works out which agents may do a node, and with what model and effort each would. */
#pragma once

#include "spec/plan/loader.h"

/* What a node says about who should do it. */
struct wishes {
    const struct agent *agent;
    struct strings tags;
    const char *category, *model, *effort;
    const struct tree *effort_at;
};

/* Sets the node's `assignments`, or complains that nobody can do it. It must have its role. */
void assign_agents(struct loader *loader, struct node *node, const struct wishes *wishes);
/* Complains, with the agent's own efforts, if `effort` is no effort at all. `agent` may be NULL. */
void check_effort(struct loader *loader, const struct tree *at, const char *effort,
                  const struct agent *agent);
/* That of the role or the nearest that it extends; or NULL. */
const struct route *route_of_role(const struct fleet *fleet, const struct role *role);
