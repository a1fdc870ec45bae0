#include "spec/plan/graph.h"

#include "spec/plan/layout.h"

#include <string.h>

enum { UNSEEN, ON_PATH, PLACED };
enum { MAX_CYCLE_SHOWN_SIZE = 30 };

struct step {
    int node, next_need;
};

/* The last node on the path needs `start`, which is on the path too. */
static void report_cycle(const struct plan *plan, struct diagnostics *diagnostics, const struct step *path,
                         int depth, int start) {
    int first = depth - 1;
    while (first > 0 && path[first].node != start)
        first--;
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = first; i < depth && i - first <= MAX_CYCLE_SHOWN_SIZE; i++)
        g_string_append_printf(text, "%s -> ",
                               i - first < MAX_CYCLE_SHOWN_SIZE ? layout_node(plan, path[i].node)->id : "…");
    const struct group *last = layout_node(plan, path[depth - 1].node)->group;
    const struct tree *at = tree_get(last->map, "needs") ?: last->key;
    diagnose(diagnostics, at->at,
             "cycle of needs: %s%s" HINT "each of these waits for the next; remove one of the needs",
             text->str, layout_node(plan, start)->id);
}

int *order_nodes(const struct plan *plan, struct diagnostics *diagnostics) {
    int size = layout_size(plan);
    g_autofree char *marks = g_malloc0((size_t)size);
    g_autofree struct step *path = g_new(struct step, (size_t)size);
    int *order = ARENA_NEW(plan->arena, int, (size_t)size);
    for (int root = 0, placed = 0; root < size; root++) {
        int depth = 0;
        if (marks[root] == UNSEEN)
            path[depth++] = (struct step){root, 0};
        while (depth > 0) {
            struct step *step = &path[depth - 1];
            const struct node *node = layout_node(plan, step->node);
            marks[step->node] = ON_PATH;
            if (step->next_need == node->n_needs) {
                marks[step->node] = PLACED;
                order[placed++] = step->node;
                depth--;
                continue;
            }
            int need = node->needs[step->next_need++];
            if (marks[need] == UNSEEN)
                path[depth++] = (struct step){need, 0};
            else if (marks[need] == ON_PATH && !diagnostics_full(diagnostics))
                report_cycle(plan, diagnostics, path, depth, need);
        }
    }
    return order;
}

/* An output, or a folder above it, that an earlier command lists too. */
static const struct node *other_producer(GHashTable *producers, const struct node *node, const char *output) {
    g_autofree char *path = g_strdup(output);
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        const struct node *other = g_hash_table_lookup(producers, path);
        if (other && other != node && !globs_exclude_all(other->outputs, output))
            return other;
    }
    return NULL;
}

/* Nodes on workspaces take turns, and two with conditions may be alternatives. */
static bool is_sole_producer(const struct node *node) {
    return !node->isolated && !node->condition;
}

static GHashTable *map_producers(const struct plan *plan) {
    GHashTable *producers = g_hash_table_new(g_str_hash, g_str_equal);
    for (int index = layout_size(plan); index-- > 0;) {
        const struct node *node = layout_node(plan, index);
        for (int i = 0; i < node->outputs.count && is_sole_producer(node); i++)
            if (globs_lists(node->outputs, i))
                g_hash_table_insert(producers, (void *)node->outputs.items[i], (void *)node);
    }
    return producers;
}

void refuse_shared_outputs(const struct plan *plan, struct diagnostics *diagnostics) {
    g_autoptr(GHashTable) producers = map_producers(plan);
    for (int index = 0; index < layout_size(plan); index++) {
        const struct node *node = layout_node(plan, index);
        for (int i = 0; i < node->outputs.count && is_sole_producer(node); i++) {
            const struct node *other = globs_lists(node->outputs, i)
                                           ? other_producer(producers, node, node->outputs.items[i])
                                           : NULL;
            if (other)
                diagnose(diagnostics, node->at,
                         "'%s' produces %s, and so does '%s' (%s:%d)" HINT "give each file one producer",
                         node->id, node->outputs.items[i], other->id, other->at.source->name, other->at.line);
        }
    }
}

void refuse_unordered_inputs(const struct plan *plan, struct diagnostics *diagnostics) {
    g_autoptr(GHashTable) producers = map_producers(plan);
    g_autofree int *needed_by = g_new0(int, (size_t)plan->n_nodes);
    g_autoptr(Ancestry) ancestry = ancestry_new(plan);
    for (int i = 0; i < plan->n_nodes && !diagnostics_full(diagnostics); i++) {
        int reader = plan->order[i];
        const struct node *node = &plan->nodes[reader];
        for (int j = 0; j < node->n_needs; j++)
            needed_by[node->needs[j]] = reader + 1;
        for (int j = 0; j < node->n_declared_inputs && node->kind != NODE_MATRIX; j++) {
            const struct node *other = other_producer(producers, node, node->inputs.items[j]);
            int maker = other ? (int)(other - plan->nodes) : 0;
            if (other && other->kind != NODE_MATRIX && needed_by[maker] != reader + 1 &&
                !ancestry_follows(ancestry, reader, maker) && !ancestry_follows(ancestry, maker, reader))
                diagnose(diagnostics, node->at,
                         "'%s' reads %s, but does not wait for '%s' (%s:%d), which produces it" HINT
                         "add '%s' to its `needs`",
                         node->id, node->inputs.items[j], other->id, other->at.source->name, other->at.line,
                         other->id);
        }
    }
}
