#include "runner/job/growth.h"

#include "spec/plan/expand.h"

char *growth_apply(struct plan *plan, const struct node *node, struct need_source *needs) {
    if (node->kind != NODE_MATRIX) {
        g_autofree char *answer = state_output(needs->state, state_node(needs->state, node->id)->attempt);
        return node->expansion->n_tasks ? NULL : plan_expand(plan, node, answer);
    }
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct scope scope = needs_scope(plan, node, needs);
    return node_is_laid_out(node) || plan_grow(plan, &scope, diagnostics) ? NULL : diagnostics_first(diagnostics);
}
