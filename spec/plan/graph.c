/* Puts a plan's nodes in order, and reports cycles. No recursion: a chain may be of any length. */
#include "spec/plan/loader.h"

enum { UNSEEN, ON_PATH, PLACED };
enum { LONGEST_CYCLE_SHOWN = 30 };

struct step {
    int node, next_need;
};

/* The last node on the path needs `start`, which is on the path too. */
static void report_cycle(struct loader *loader, const struct tree *nodes, const struct step *path, int depth,
                         int start) {
    int first = depth - 1;
    while (first > 0 && path[first].node != start)
        first--;
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = first; i < depth && i - first <= LONGEST_CYCLE_SHOWN; i++)
        g_string_append_printf(text, "%s -> ",
                               i - first < LONGEST_CYCLE_SHOWN ? loader->plan->nodes[path[i].node].id : "…");
    size_t last = (size_t)path[depth - 1].node;
    const struct tree *at = tree_get(tree_value(nodes, last), "needs") ?: tree_key(nodes, last);
    complain(loader, at,
             "cycle of needs: %s%s" HINT "each of these waits for the next; remove one of the needs",
             text->str, loader->plan->nodes[start].id);
}

void order_nodes(struct loader *loader, const struct tree *nodes) {
    struct plan *plan = loader->plan;
    g_autofree char *marks = g_malloc0((size_t)plan->n_nodes);
    g_autofree struct step *path = g_new(struct step, (size_t)plan->n_nodes);
    plan->order = ARENA_NEW(loader->arena, int, (size_t)plan->n_nodes);
    for (int root = 0, placed = 0; root < plan->n_nodes; root++) {
        int depth = 0;
        if (marks[root] == UNSEEN)
            path[depth++] = (struct step){root, 0};
        while (depth > 0) {
            struct step *step = &path[depth - 1];
            const struct node *node = &plan->nodes[step->node];
            marks[step->node] = ON_PATH;
            if (step->next_need == node->n_needs) {
                marks[step->node] = PLACED;
                plan->order[placed++] = step->node;
                depth--;
                continue;
            }
            int need = node->needs[step->next_need++];
            if (marks[need] == UNSEEN)
                path[depth++] = (struct step){need, 0};
            else if (marks[need] == ON_PATH && !diagnostics_full(loader->diagnostics))
                report_cycle(loader, nodes, path, depth, need);
        }
    }
}
