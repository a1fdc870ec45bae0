#include "runner/job/growth.h"

#include "spec/plan/expansion.h"
#include "spec/plan/fragment.h"

char *growth_apply(struct plan *plan, const struct node *node, struct need_source *needs) {
    char *why = NULL;
    struct fragment *fragment = NULL;
    if (node->kind != NODE_MATRIX && !node->expansion->n_tasks) {
        g_autofree char *answer = state_output(needs->state, state_node(needs->state, node->id)->attempt);
        fragment = fragment_of_tasks(plan, node, answer, &why);
    } else if (node->kind == NODE_MATRIX && !node_is_laid_out(node)) {
        g_autoptr(Diagnostics) diagnostics = diagnostics_new();
        struct scope scope = needs_scope(plan, node, needs);
        fragment = fragment_of_matrix(&scope, diagnostics);
        why = fragment ? NULL : diagnostics_first(diagnostics);
    }
    if (fragment)
        plan_append(plan, fragment);
    return why;
}
