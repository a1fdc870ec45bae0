/* Declares a plan's groups, turns them into nodes, and grows the plan when a need has computed a matrix. */
#include "spec/plan/loader.h"

#include <string.h>

const struct group *layout_find(const struct plan *plan, const struct unit *unit, const char *name) {
    g_autofree char *id = *unit->prefix ? g_strconcat(unit->prefix, name, NULL) : NULL;
    return g_hash_table_lookup(plan->layout->by_id, id ?: name);
}

struct group *declare_name(struct loader *loader, const struct part *part, const struct tree *key,
                           const char *name) {
    bool sound = *name && strlen(name) <= NODE_ID_LIMIT;
    for (const char *p = name; *p; p++)
        sound &= !g_ascii_iscntrl(*p) && *p != '[' && *p != ']';
    if (!sound)
        complain(loader, key,
                 "'%s' cannot be a node's id" HINT "use 1 to %d bytes on one line, with no square brackets",
                 name, NODE_ID_LIMIT);
    struct group *group = ARENA_NEW(loader->arena, struct group, 1);
    *group = (struct group){.id = *part->unit.prefix
                                      ? arena_take(loader->arena, g_strconcat(part->unit.prefix, name, NULL))
                                      : name,
                            .part = part,
                            .key = key};
    if (!g_hash_table_insert(loader->plan->layout->by_id, (void *)group->id, group))
        complain(loader, key, "there is another node or include called '%s'" HINT "rename one", group->id);
    return group;
}

void declare_nodes(struct loader *loader, struct part *part, const struct tree *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        struct group *group = declare_name(loader, part, tree_key(nodes, i), tree_key(nodes, i)->text);
        group->map = tree_value(nodes, i);
        group->matrix = tree_get(group->map, "matrix") ?: default_matrix(part);
        g_ptr_array_add(loader->plan->layout->groups, group);
    }
}

struct node *add_node(struct loader *loader, const struct group *group, const char *id, int cell) {
    struct plan *plan = loader->plan;
    struct node *node = &plan->nodes[plan->n_nodes++];
    *node = (struct node){.id = id,
                          .at = group->key->at,
                          .unit = &group->part->unit,
                          .group = group,
                          .cell = cell,
                          .kind = group->sources ? NODE_MATRIX : NODE_COMMAND};
    if (!g_hash_table_insert(plan->by_id, (void *)id, node) && group->matrix)
        complain(loader, group->matrix, "two cells are both called '%s'" HINT "use rows with an `id` each",
                 id);
    return node;
}

bool plan_fits(struct loader *loader, struct place at, gint64 total) {
    return total <= NODE_LIMIT ||
           diagnose(loader->diagnostics, at, "the plan passes the limit of %d nodes" HINT "split it",
                    NODE_LIMIT);
}

struct node *add_part(struct loader *loader, const struct node *owner, const struct node *pattern,
                      const char *suffix) {
    struct plan *plan = loader->plan;
    const char *id = arena_take(loader->arena, g_strconcat(owner->id, suffix, NULL));
    if (!plan_fits(loader, owner->at, plan->n_nodes + 1) ||
        (plan_find(plan, id) &&
         !complain(loader, owner, "'%s' is the id of a part of '%s'" HINT "rename the node that has it", id,
                   owner->id)))
        return NULL;
    struct node *part = &plan->nodes[plan->n_nodes++];
    *part = *pattern;
    part->id = id;
    part->owner = owner;
    part->allow_failure = true; /* what its failure means is for its owner to say */
    g_hash_table_insert(plan->by_id, (void *)id, part);
    return part;
}

static void add_nodes(struct loader *loader, struct group *group) {
    int first = loader->plan->n_nodes;
    g_autoptr(GArray) cells = group->matrix && !group->sources ? matrix_cells(loader, group) : NULL;
    for (guint i = 0; cells && i < cells->len; i++)
        add_node(loader, group, matrix_cell_id(loader, group, g_array_index(cells, int, i)),
                 g_array_index(cells, int, i));
    if (!cells)
        add_node(loader, group, group->id, 0);
    /* A computed matrix with no cells is still stood for by the node that awaited it. */
    if (loader->plan->n_nodes > first) {
        group->first = first;
        group->count = loader->plan->n_nodes - first;
    }
}

static void settle_graph(struct loader *loader, int first) {
    order_nodes(loader);
    if (diagnostics_any(loader->diagnostics))
        return;
    refuse_shared_outputs(loader);
    if (!first && loader->plan->has_inputs)
        refuse_unordered_inputs(loader);
    if (loader->plan->has_workspaces)
        find_guards(loader, first);
}

void lay_out(struct loader *loader) {
    struct plan *plan = loader->plan;
    const GPtrArray *groups = plan->layout->groups;
    gint64 total = 0;
    bool has_parts = false;
    for (guint i = 0; i < groups->len; i++) {
        struct group *group = groups->pdata[i];
        enter_unit(loader, &group->part->unit);
        total += group->matrix ? matrix_read(loader, group) : 1;
        plan->may_grow |= group->sources || group_plans(group);
        has_parts |= group_has_parts(group);
        if (!plan_fits(loader, group->key->at, total))
            return;
    }
    /* Nodes must never move. Room that is never used is never touched, and so costs nothing. */
    plan->layout->capacity = plan->may_grow || has_parts ? NODE_LIMIT : (int)total;
    plan->nodes = ARENA_NEW(loader->arena, struct node, (size_t)plan->layout->capacity);
    for (guint i = 0; i < groups->len; i++)
        add_nodes(loader, groups->pdata[i]);
    load_nodes(loader, 0);
    settle_graph(loader, 0);
}

bool plan_grow(struct plan *plan, struct scope *scope, struct diagnostics *diagnostics) {
    struct node *awaiting = &plan->nodes[scope->node - plan->nodes];
    struct group *group = g_hash_table_lookup(plan->layout->by_id, awaiting->group->id);
    struct loader loader = {.plan = plan, .arena = plan->arena, .diagnostics = diagnostics, .scope = *scope};
    loader.scope.resolver.lazy = false;
    struct group before = *group;
    int first = plan->n_nodes;
    if (!plan_fits(&loader, group->key->at, first + matrix_read(&loader, group)) ||
        diagnostics_any(diagnostics)) {
        *group = before;
        return false;
    }
    add_nodes(&loader, group);
    load_nodes(&loader, first);
    select_cells(&loader, group, first);
    if (!diagnostics_any(diagnostics))
        refuse_shared_outputs(&loader);
    if (diagnostics_any(diagnostics)) {
        while (plan->n_nodes > first)
            g_hash_table_remove(plan->by_id, plan->nodes[--plan->n_nodes].id);
        *group = before;
        return false;
    }
    g_ptr_array_add(plan->grown, awaiting);
    relink_users(&loader, awaiting, first);
    settle_graph(&loader, first);
    return true;
}

bool node_is_laid_out(const struct node *node) {
    return !node->group->sources;
}

bool node_has_cells(const struct plan *plan, const struct node *node) {
    return &plan->nodes[node->group->first] != node;
}
