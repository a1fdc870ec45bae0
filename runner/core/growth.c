#include "runner/core/growth.h"

#include "runner/core/resume.h"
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

void growth_restore(struct plan *plan, const struct run_state *state, const struct mask *mask) {
    struct need_source needs = {.state = state};
    for (int i = 0; plan->may_grow && i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]];
        if (!resume_should_grow(plan, state, mask, node))
            continue;
        g_autofree char *error = growth_apply(plan, node, &needs);
        i = error ? i : -1; /* the order is new */
    }
}
