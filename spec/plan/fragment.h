/* fragment.h: the nodes that a planner's answer or a computed matrix would add to a plan.
 * Building a fragment only reads the plan, and finds every error; appending it cannot fail. */
#pragma once

#include "spec/plan/scope.h"

struct fragment;

/* The planner's tasks. NULL if the answer is no graph for it, with `why` for the caller to free. */
struct fragment *fragment_of_tasks(const struct plan *plan, const struct node *planner, const char *answer,
                                   char **why);
/* The cells that the scope's node stands in for. The scope must be able to read its needs. NULL after a
 * diagnostic. */
struct fragment *fragment_of_matrix(const struct scope *scope, struct diagnostics *diagnostics);
/* `fragment` may be NULL. */
void fragment_free(struct fragment *fragment);

/* Takes the fragment, which must be of this plan as it is now. Its nodes come after the others, and whatever
 * needed the planner or the stand-in now needs them. */
void plan_append(struct plan *plan, struct fragment *fragment);
