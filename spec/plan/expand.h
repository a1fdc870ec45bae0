/* expand.h: growing a plan in one step, by building a fragment and appending it. */
#pragma once

#include "spec/plan/expansion.h"

/* Why the answer is no graph for this node, for the caller to free; or NULL. */
char *plan_judge_tasks(const struct plan *plan, const struct node *planner, const char *answer);
/* The same, but a sound graph joins the plan, and whatever needs the planner needs its tasks too. */
char *plan_expand(struct plan *plan, const struct node *planner, const char *answer);
