/* budget.h: whether an attempt may start under the run's budget, and whether it has spent its share. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

enum budget_answer {
    BUDGET_GRANTED,
    BUDGET_WAIT, /* running attempts hold what it needs, and may give some back */
    BUDGET_SPENT,
};

/* What an attempt of `node` would reserve: its own `budget`, or else an equal share of what is left among the
 * agent nodes that have yet to start. With BUDGET_SPENT, sets *why for the caller to free, if `why` isn't
 * NULL. */
enum budget_answer budget_reserve(const struct plan *plan, const struct run_state *state,
                                  const struct node *node, struct budget *share, char **why);

/* Why the attempt must stop, for the caller to free; or NULL. */
char *budget_overrun(const struct attempt_state *attempt);
