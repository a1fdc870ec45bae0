/* Two globs can overlap only if the fixed part of one is at or above the other's, so writers are filed by
 * those paths, and each is compared with the latest few that it finds there. */
#include "attribution/write_conflicts.h"

#include <string.h>

enum { LATEST_FEW = 16, BASE_STEPS = 1000000, STEPS_PER_NODE = 100 };

struct search {
    const struct plan *plan;
    GHashTable *at, *below; /* path → the writers whose fixed part it is, or is above; the latest first */
    struct ancestry *ancestry;
    gint64 steps_left;
};

static const struct node *conflict_among(struct search *search, const GQueue *writers,
                                         const struct node *node) {
    const struct node *nodes = search->plan->nodes;
    for (const GList *link = writers ? writers->head : NULL; link; link = link->next) {
        const struct node *other = link->data;
        if (other != node && nodes_take_turns(node, other) &&
            !ancestry_may_follow(search->ancestry, (int)(node - nodes), (int)(other - nodes),
                                 &search->steps_left))
            return other;
    }
    return NULL;
}

static void file_under(GHashTable *table, const char *path, const struct node *node) {
    GQueue *writers = g_hash_table_lookup(table, path);
    if (!writers) {
        writers = g_queue_new();
        g_hash_table_insert(table, g_strdup(path), writers);
    }
    if (g_queue_peek_head(writers) != node)
        g_queue_push_head(writers, (void *)node);
    if (writers->length > LATEST_FEW)
        g_queue_pop_tail(writers);
}

/* Files the node, and looks for a conflict unless it has one. */
static void visit(struct search *search, const struct node *node, struct glob_item glob,
                  const struct node **conflict) {
    if (glob.excludes)
        return;
    bool whole;
    g_autofree char *path = glob_fixed_part(glob.pattern, &whole);
    *conflict = *conflict ?: conflict_among(search, g_hash_table_lookup(search->at, path), node);
    *conflict = *conflict ?: conflict_among(search, g_hash_table_lookup(search->below, path), node);
    file_under(search->at, path, node);
    while (*path) {
        *(strrchr(path, '/') ?: path) = '\0';
        *conflict = *conflict ?: conflict_among(search, g_hash_table_lookup(search->at, path), node);
        file_under(search->below, path, node);
    }
}

static void free_writers(void *writers) {
    g_queue_free(writers);
}

const struct node **write_conflicts_find(const struct plan *plan) {
    g_autoptr(GHashTable) at = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_writers);
    g_autoptr(GHashTable) below = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_writers);
    g_autoptr(Ancestry) ancestry = ancestry_new(plan);
    struct search search = {plan, at, below, ancestry, BASE_STEPS + (gint64)STEPS_PER_NODE * plan->n_nodes};
    const struct node **conflicts = g_new0(const struct node *, plan->n_nodes);
    for (int i = 0; i < plan->n_nodes; i++) {
        int index = plan->order[i];
        const struct node *node = &plan->nodes[index];
        for (int j = 0; node->isolated && j < node->writes.count; j++)
            visit(&search, node, globs_item(node->writes, j), &conflicts[index]);
        for (int j = 0; node->isolated && j < node->outputs.count; j++)
            visit(&search, node, globs_item(node->outputs, j), &conflicts[index]);
    }
    return conflicts;
}
