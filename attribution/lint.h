/* lint.h: what in a sound plan invites one of MAST's failure modes. It runs nothing and writes nothing. */
#pragma once

#include "attribution/mast.h"
#include "spec/plan/plan.h"

struct warning {
    const char *rule;
    const struct mast_mode *mode;
    const struct node *node; /* the first that the rule caught at its place: a matrix's cells share one */
    char *message;
    const char *hint;
};

/* An array of `struct warning` in the plan's order, which owns their messages. */
GArray *lint_plan(const struct plan *plan);
