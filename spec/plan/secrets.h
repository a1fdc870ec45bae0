/* secrets.h: which variables are secrets, and who may see them. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/text/mask.h"

/* Every secret of the environment and of the plan, which may be NULL. NULL if there are none. */
struct mask *secrets_mask(const struct plan *plan);

/* Whether an inherited or plan-wide variable is kept from this node's agent and its checks. */
bool secret_is_withheld(const struct plan *plan, const struct node *node, const char *name,
                        const char *value);
