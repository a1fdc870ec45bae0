/* planning.h: what a planner is told: when to split, the form of its answer, and its ceiling. */
#pragma once

#include "spec/plan/plan.h"

void planning_describe(const struct plan *plan, const struct node *planner, GString *prompt);
