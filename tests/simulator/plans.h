/* plans.h: random plans, with commands, agents, reviewers, planners, matrices, trials and budgets. */
#pragma once

#include <glib.h>
#include <stdbool.h>

static inline bool one_in(GRand *random, int number) {
    return g_rand_int_range(random, 0, number) == 0;
}

/* The text of a valid plan, for the caller to free. */
char *plans_random(GRand *random);
/* What a node of such a plan answers if it is a planner, or if a matrix reads it. */
extern const char plans_tasks[], plans_list[];
