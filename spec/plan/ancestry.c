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

struct ancestry {
    const struct plan *plan;
    int *rank;            /* of each node, in the plan's order */
    int *visited, search; /* the number of the last search to reach each node */
    int *known;           /* for each node, 1 + an ancestor that a search has found */
    int *queue;           /* room for one search */
};

struct ancestry *ancestry_new(const struct plan *plan) {
    size_t count = (size_t)plan->n_nodes;
    struct ancestry *ancestry = g_new(struct ancestry, 1);
    *ancestry = (struct ancestry){.plan = plan,
                                  .rank = g_new(int, count),
                                  .visited = g_new0(int, count),
                                  .known = g_new0(int, count),
                                  .queue = g_new(int, count)};
    for (int i = 0; i < plan->n_nodes; i++)
        ancestry->rank[plan->order[i]] = i;
    return ancestry;
}

void ancestry_free(struct ancestry *ancestry) {
    g_free(ancestry->rank);
    g_free(ancestry->visited);
    g_free(ancestry->known);
    g_free(ancestry->queue);
    g_free(ancestry);
}

/* Without `steps_left` the answer is exact. */
bool ancestry_may_follow(struct ancestry *ancestry, int later, int earlier, gint64 *steps_left) {
    int search = ++ancestry->search, queued = 0;
    ancestry->queue[queued++] = later;
    for (int i = 0; i < queued; i++) {
        const struct node *node = &ancestry->plan->nodes[ancestry->queue[i]];
        if (steps_left && node->kind == NODE_MATRIX) /* it may list only the needs that compute its cells */
            return true;
        for (int j = 0; j < node->n_needs; j++) {
            int need = node->needs[j];
            if (need == earlier || ancestry->known[need] == earlier + 1) {
                ancestry->known[later] = earlier + 1;
                return true;
            }
            if (steps_left && --*steps_left < 0)
                return true;
            if (ancestry->rank[need] > ancestry->rank[earlier] && ancestry->visited[need] != search)
                ancestry->queue[queued++] = need;
            ancestry->visited[need] = search;
        }
    }
    return false;
}

bool ancestry_follows(struct ancestry *ancestry, int later, int earlier) {
    return ancestry_may_follow(ancestry, later, earlier, NULL);
}

bool *plan_dependents(const struct plan *plan, const struct node *node) {
    g_autofree bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    marks[plan_index(plan, node)] = true;
    return plan_descendants(plan, marks);
}
