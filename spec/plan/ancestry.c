#include "spec/plan/ancestry.h"

#include "spec/plan/plan.h"

static void mark_ancestors(const struct plan *plan, const struct node *node, bool *marks) {
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (; node; node = pending->len ? g_ptr_array_steal_index_fast(pending, pending->len - 1) : NULL) {
        for (int i = 0; i < node->n_needs; i++) {
            if (!marks[node->needs[i]])
                g_ptr_array_add(pending, &plan->nodes[node->needs[i]]);
            marks[node->needs[i]] = true;
        }
    }
}

bool *plan_ancestors(const struct plan *plan, const struct node *node) {
    bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    mark_ancestors(plan, node, marks);
    return marks;
}

bool *plan_ancestors_of(const struct plan *plan, const bool *of) {
    bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    for (int i = 0; i < plan->n_nodes; i++)
        if (of[i] && !marks[i])
            mark_ancestors(plan, &plan->nodes[i], marks);
    return marks;
}

bool *plan_descendants(const struct plan *plan, const bool *of) {
    bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    for (const int *index = plan->order; index < plan->order + plan->n_nodes; index++) {
        const struct node *node = &plan->nodes[*index];
        for (int i = 0; i < node->n_needs; i++)
            marks[*index] |= of[node->needs[i]] || marks[node->needs[i]];
    }
    return marks;
}
