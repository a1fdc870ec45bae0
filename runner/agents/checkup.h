/* checkup.h: whether an agent could start, found without calling its model. */
#pragma once

#include "spec/plan/plan.h"

/* Returns a line on what was found, or NULL with what is wrong. */
char *checkup_agent(const struct plan *plan, const struct agent *agent, GError **error);
