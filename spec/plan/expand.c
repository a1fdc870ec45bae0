#include "spec/plan/expand.h"

#include "spec/plan/fragment.h"

char *plan_judge_tasks(const struct plan *plan, const struct node *planner, const char *answer) {
    char *why = NULL;
    fragment_free(fragment_of_tasks(plan, planner, answer, &why));
    return why;
}

char *plan_expand(struct plan *plan, const struct node *planner, const char *answer) {
    char *why = NULL;
    struct fragment *fragment = fragment_of_tasks(plan, planner, answer, &why);
    if (fragment)
        plan_append(plan, fragment);
    return why;
}

bool plan_grow(struct plan *plan, struct scope *scope, struct diagnostics *diagnostics) {
    struct fragment *fragment = fragment_of_matrix(scope, diagnostics);
    if (!fragment)
        return false;
    plan_append(plan, fragment);
    return true;
}
