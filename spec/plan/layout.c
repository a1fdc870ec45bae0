#include "spec/plan/layout.h"

void layout_begin(struct plan *plan, const struct plan *base) {
    plan->nodes = NULL;
    plan->n_nodes = 0;
    plan->order = NULL;
    plan->layout = g_new(struct layout, 1);
    *plan->layout = (struct layout){
        .base = base,
        .first = base ? layout_size(base) : 0,
        .groups = g_ptr_array_new(),
        .groups_by_id = g_hash_table_new(g_str_hash, g_str_equal),
        .indices_by_id = g_hash_table_new(g_str_hash, g_str_equal),
        .relinked = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .pairings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
        .edges = base ? base->layout->edges : 0,
    };
}

void layout_end(struct plan *plan) {
    struct layout *layout = plan->layout;
    g_ptr_array_unref(layout->groups);
    g_hash_table_unref(layout->groups_by_id);
    g_hash_table_unref(layout->indices_by_id);
    g_hash_table_unref(layout->relinked);
    g_hash_table_unref(layout->pairings);
    g_free(layout);
    g_free(plan->nodes);
}

void layout_reserve(struct plan *plan, gint64 more) {
    int wanted = (int)MIN(plan->n_nodes + more, NODE_LIMIT);
    if (wanted <= plan->layout->capacity)
        return;
    plan->nodes = g_renew(struct node, plan->nodes, (size_t)wanted);
    plan->layout->capacity = wanted;
}

bool layout_add(struct plan *plan, const struct node *node) {
    g_assert(plan->n_nodes < plan->layout->capacity);
    plan->nodes[plan->n_nodes++] = *node;
    /* One more than its index, since NULL means none. */
    return g_hash_table_insert(plan->layout->indices_by_id, (void *)node->id,
                               GINT_TO_POINTER(layout_size(plan)));
}

int layout_size(const struct plan *plan) {
    return plan->layout->first + plan->n_nodes;
}

const struct node *layout_node(const struct plan *plan, int index) {
    for (; index < plan->layout->first; plan = plan->layout->base) {
        const struct node *relinked = g_hash_table_lookup(plan->layout->relinked, GINT_TO_POINTER(index));
        if (relinked)
            return relinked;
    }
    return &plan->nodes[index - plan->layout->first];
}

int layout_index(const struct plan *plan, const char *id) {
    void *found = NULL;
    for (; plan && !found; plan = plan->layout->base)
        found = g_hash_table_lookup(plan->layout->indices_by_id, id);
    return GPOINTER_TO_INT(found) - 1;
}

const struct group *layout_group(const struct plan *plan, const char *id) {
    const struct group *found = NULL;
    for (; plan && !found; plan = plan->layout->base)
        found = g_hash_table_lookup(plan->layout->groups_by_id, id);
    return found;
}

const struct group *layout_find(const struct plan *plan, const struct unit *unit, const char *name) {
    g_autofree char *id = *unit->prefix ? g_strconcat(unit->prefix, name, NULL) : NULL;
    return layout_group(plan, id ?: name);
}

int cell_choice(const struct group *group, int cell, int axis) {
    for (int later = group->n_axes - 1; later > axis; later--)
        cell /= group->axes[later].count;
    return cell % group->axes[axis].count;
}
