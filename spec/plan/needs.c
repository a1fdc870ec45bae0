#include "spec/plan/needs.h"

#include "spec/plan/defaults.h"
#include "spec/plan/expansion.h"
#include "spec/plan/values.h"

#include <string.h>

static void complain_of_need(struct loader *loader, const struct tree *at, const struct unit *unit,
                             const char *id) {
    struct spelling spelling = {.word = id};
    for (const struct plan *plan = loader->plan; plan && !diagnostics_full(loader->diagnostics);
         plan = plan->layout->base) {
        g_autofree char **known = (char **)g_hash_table_get_keys_as_array(plan->layout->groups_by_id, NULL);
        for (char **each = known; *each; each++)
            if (g_str_has_prefix(*each, unit->prefix))
                spelling_offer(&spelling, *each + strlen(unit->prefix));
    }
    if (spelling.best)
        complain(loader, at, "needs '%s', but there is no such node" HINT "did you mean '%s'?", id,
                 spelling.best);
    else
        complain(loader, at,
                 "needs '%s', but there is no such node" HINT "list ids from `nodes`, as in [a, b]", id);
}

static int find_axis(const struct group *group, const char *name) {
    for (int i = 0; i < group->n_axes; i++)
        if (g_str_equal(group->axes[i].name, name))
            return i;
    return -1;
}

/* The cell's labels on the axes that `user` and `needed` share, in the order of `user`. NULL if they share
 * none. */
static char *shared_labels(const struct node *cell, const struct group *user, const struct group *needed) {
    GString *key = NULL;
    for (int i = 0; i < user->n_axes; i++) {
        int axis = find_axis(needed, user->axes[i].name);
        if (axis < 0)
            continue;
        axis = cell->group == user ? i : axis;
        key = key ?: g_string_new(user->id);
        g_string_append_printf(key, "\n%s\n%s", needed->id,
                               cell->group->axes[axis].labels[cell_choice(cell->group, cell->cell, axis)]);
    }
    return key ? g_string_free(key, false) : NULL;
}

/* Indexed once for each pair of matrices, so that pairing is linear in their cells. */
static const GArray *paired_cells(struct plan *plan, const struct group *user, const struct group *needed,
                                  const char *key) {
    GHashTable *pairings = plan->layout->pairings;
    g_autofree char *pair = g_strconcat(user->id, "\n", needed->id, NULL);
    if (!g_hash_table_contains(pairings, pair)) {
        g_hash_table_insert(pairings, g_steal_pointer(&pair), g_array_new(false, false, sizeof(int)));
        for (int i = needed->first; i < needed->first + needed->count; i++) {
            g_autofree char *labels = shared_labels(layout_node(plan, i), user, needed);
            GArray *cells = g_hash_table_lookup(pairings, labels);
            if (!cells)
                g_hash_table_insert(pairings, g_steal_pointer(&labels),
                                    cells = g_array_new(false, false, sizeof(int)));
            g_array_append_val(cells, i);
        }
    }
    return g_hash_table_lookup(pairings, key);
}

/* A node's needs while they are gathered. */
struct gathering {
    GArray *all;
    GArray *includes; /* of struct span: the stretches of `all` that one include's name brought, in order */
};

struct span {
    guint start, end;
};

static void add_declared(struct loader *loader, const struct node *node, struct gathering *needs);

/* Each planner in the list brings its tasks, and those that plan bring theirs. */
static void add_tasks(const struct plan *plan, GArray *needs) {
    for (guint i = 0; plan->may_grow && i < needs->len; i++) {
        const struct node *need = layout_node(plan, g_array_index(needs, int, i));
        if (!need->expansion)
            continue;
        bool is_new = need == plan->layout->planner;
        int first = is_new ? plan->layout->first : need->expansion->first_task;
        int count = is_new ? (int)plan->layout->groups->len : need->expansion->n_tasks;
        for (int task = first; task < first + count; task++)
            g_array_append_val(needs, task);
    }
}

/* A task follows all that its planner did, since a planner is not run again when those are. */
static void add_planner(const struct plan *plan, const struct task *task, GArray *needs) {
    int index = layout_index(plan, task->planner->id);
    const struct node *planner = layout_node(plan, index);
    g_array_append_val(needs, index);
    if (!planner->minds_failure)
        g_array_append_vals(needs, planner->needs, (guint)planner->n_needs);
}

static void add_group(struct loader *loader, const struct node *node, const struct group *needed,
                      struct gathering *needs) {
    struct plan *plan = loader->plan;
    /* With no cells to wait for the matrix's needs, its dependents must. */
    const struct node *first = needed->count ? layout_node(plan, needed->first) : NULL;
    if (first && first->kind == NODE_MATRIX && !needed->sources && !diagnostics_any(loader->diagnostics)) {
        struct scope scope = loader->scope;
        add_declared(loader, first, needs);
        loader->scope = scope;
    }
    bool both_have_cells =
        node->group->n_axes && node->kind != NODE_MATRIX && first && first->kind != NODE_MATRIX;
    g_autofree char *key =
        both_have_cells && needed != node->group ? shared_labels(node, node->group, needed) : NULL;
    const GArray *cells = key ? paired_cells(plan, node->group, needed, key) : NULL;
    if (cells)
        g_array_append_vals(needs->all, cells->data, cells->len);
    else if (key)
        complain(loader, node,
                 "'%s' needs '%s', which has no cell with the same values" HINT
                 "exclude this cell too, or rename the axis to need every cell",
                 node->id, needed->id);
    for (int i = needed->first; !key && i < needed->first + needed->count; i++)
        g_array_append_val(needs->all, i);
}

static void add_include(struct loader *loader, const struct node *node, const struct group *include,
                        struct gathering *needs) {
    struct span span = {.start = needs->all->len};
    guint earlier = needs->includes->len;
    for (int i = 0; i < include->count; i++)
        add_group(loader, node, layout_group(loader->plan, include->members[i]->id), needs);
    span.end = needs->all->len;
    g_array_set_size(needs->includes, earlier);
    g_array_append_val(needs->includes, span);
}

static void add_named(struct loader *loader, const struct node *node, const struct unit *unit,
                      const struct tree *list, struct gathering *needs) {
    for (unsigned i = 0; list && i < list_size(list); i++) {
        const char *name = text_of(loader, list_item(list, i));
        const struct group *group = name ? layout_find(loader->plan, unit, name) : NULL;
        g_autofree char *id = name && !group ? g_strconcat(unit->prefix, name, NULL) : NULL;
        int cell = id ? layout_index(loader->plan, id) : -1;
        if (group)
            (group->is_include ? add_include : add_group)(loader, node, group, needs);
        else if (cell >= 0)
            g_array_append_val(needs->all, cell);
        else if (name)
            complain_of_need(loader, list_item(list, i), unit, name);
    }
}

static const struct tree *own_needs(const struct node *node) {
    return tree_get(node->group->map, "needs") ?: default_needs(node->group->part);
}

/* Its own, and those of each include that it is in. */
static void add_declared(struct loader *loader, const struct node *node, struct gathering *needs) {
    const struct part *part = node->group->part;
    loader->scope = scope_of(loader->plan, node);
    add_named(loader, node, &part->unit, own_needs(node), needs);
    for (; part->parent; part = part->parent) {
        loader->scope.unit = &part->parent->unit;
        add_named(loader, node, &part->parent->unit, part->needs, needs);
    }
}

static int by_value(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

/* One set for each include, and one for each other need among the first `count`. */
static GPtrArray *divide_into_sets(struct loader *loader, const struct gathering *needs, guint count) {
    GPtrArray *sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint at = 0, next = 0, size; at < count; at += size) {
        const struct span *span =
            next < needs->includes->len ? &g_array_index(needs->includes, struct span, next) : NULL;
        size = 1;
        if (span && span->start == at) {
            size = span->end - at;
            next++;
        }
        g_ptr_array_add(sets, g_array_append_vals(g_array_new(false, false, sizeof(int)),
                                                  &g_array_index(needs->all, int, at), size));
    }
    return arena_adopt(loader->arena, sets, (GDestroyNotify)g_ptr_array_unref);
}

void link_needs(struct loader *loader, struct node *node) {
    struct layout *layout = loader->plan->layout;
    const struct task *task = node->group->task;
    if ((!task && !node->group->part->parent && !own_needs(node)) || layout->edges > EDGE_LIMIT)
        return;
    g_autoptr(GArray) needs = g_array_sized_new(false, false, sizeof(int), 4);
    g_autoptr(GArray) includes = g_array_new(false, false, sizeof(struct span));
    struct gathering gathering = {needs, includes};
    if (task)
        g_array_append_vals(needs, task->needs, (guint)task->n_needs);
    else
        add_declared(loader, node, &gathering);
    /* Tasks and their planners, added below, have no conditions left to skip them. */
    if (includes->len || (task && task->planner->need_sets))
        node->need_sets = divide_into_sets(loader, &gathering, needs->len);
    add_tasks(loader->plan, needs);
    if (task)
        add_planner(loader->plan, task, needs);
    layout->edges += (gint64)needs->len - node->n_needs;
    if (layout->edges > EDGE_LIMIT)
        complain(loader, node,
                 "the plan passes the limit of %d needs" HINT "put one node between two large matrices",
                 EDGE_LIMIT);
    g_array_sort(needs, by_value);
    node->needs = ARENA_NEW(loader->arena, int, needs->len);
    node->n_needs = 0;
    for (guint i = 0; i < needs->len; i++)
        if (i == 0 || g_array_index(needs, int, i) != g_array_index(needs, int, i - 1))
            node->needs[node->n_needs++] = g_array_index(needs, int, i);
}

static bool node_needs(const struct node *node, int index) {
    return node->n_needs && bsearch(&index, node->needs, (size_t)node->n_needs, sizeof index, by_value);
}

void relink_users(struct loader *loader, const struct node *grown) {
    struct layout *layout = loader->plan->layout;
    const struct plan *base = layout->base;
    for (int i = 0; i < base->n_nodes; i++) {
        if (!node_needs(&base->nodes[i], (int)(grown - base->nodes)))
            continue;
        struct node *copy = g_memdup2(&base->nodes[i], sizeof *copy);
        gint64 edges = layout->edges;
        g_hash_table_insert(layout->relinked, GINT_TO_POINTER(i), copy);
        link_needs(loader, copy);
        if (copy->kind == NODE_MATRIX) /* it will be narrowed again, and its cells count their own */
            layout->edges = edges;
    }
}

void narrow_awaiting(struct plan *plan) {
    for (struct node *node = plan->nodes; plan->may_grow && node < plan->nodes + plan->n_nodes; node++) {
        if (node->kind != NODE_MATRIX || !node->group->sources || node_gives_verdict(node))
            continue;
        int kept = 0;
        for (int i = 0; i < node->n_needs; i++) {
            const struct node *need = &plan->nodes[node->needs[i]];
            if (need->kind == NODE_MATRIX || g_ptr_array_find(node->group->sources, need->group, NULL))
                node->needs[kept++] = node->needs[i];
        }
        node->n_needs = kept;
    }
}
