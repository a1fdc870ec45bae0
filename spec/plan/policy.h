/* policy.h: holds a node to the limits in the fleet's `policy`. */
#pragma once

#include "spec/plan/plan.h"

/* Shortens its timeouts, and takes the denied tools from a copy of its role. */
void apply_policy(const struct plan *plan, struct node *node);
