/* Reads `expand`, and lays a planner's tasks out as nodes: to try them, or for good. */
#include "spec/plan/expand.h"

#include "spec/plan/loader.h"

#include <string.h>

static void read_max_nodes(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, TASK_LIMIT, field);
}

static void read_max_depth(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, DEPTH_LIMIT, field);
}

/* The rest of its keys are a node's. */
static const struct key keys[] = {
    {"max_nodes", read_max_nodes, offsetof(struct expansion, max_nodes), 0},
    {"max_depth", read_max_depth, offsetof(struct expansion, max_depth), 0},
    {"writes", read_globs, offsetof(struct expansion, writes), 0},
    {"role", read_role, offsetof(struct expansion, role), 0},
};

void read_expand(struct loader *loader, const struct tree *value, void *field) {
    static const char *everything[] = {"**"};
    if (!expect_map(loader, value, "`expand`"))
        return;
    struct expansion *expansion = *(struct expansion **)field = ARENA_NEW(loader->arena, struct expansion, 1);
    struct tree *rest = arena_copy(loader->arena, value, sizeof *value);
    *expansion = (struct expansion){.defaults = rest,
                                    .writes = {everything, 1},
                                    .chooses_agents = !tree_get(value, "agent") && !tree_get(value, "tags") &&
                                                      !tree_get(value, "category"),
                                    .max_nodes = DEFAULT_MAX_NODES,
                                    .max_depth = DEFAULT_MAX_DEPTH,
                                    .depth = 1,
                                    .root = expansion};
    rest->items = ARENA_NEW(loader->arena, const struct tree *, 2 * (size_t)value->count);
    rest->count = 0;
    for (size_t pair = 0; pair < value->count; pair++) {
        const struct key *key = keys;
        while (key < keys + G_N_ELEMENTS(keys) && !g_str_equal(key->name, tree_key(value, pair)->text))
            key++;
        if (key < keys + G_N_ELEMENTS(keys))
            key->read(loader, tree_value(value, pair), (char *)expansion + key->offset);
        else
            memcpy(&rest->items[2 * (size_t)rest->count++], &value->items[2 * pair], 2 * sizeof(void *));
    }
    expansion->named = expansion->writes;
}

void adopt_task(struct loader *loader, struct node *node, const struct task *task) {
    const struct expansion *above = task->planner->expansion;
    node->planner = task->planner;
    node->role = task->role;
    node->ceiling = above->named;
    node->writes = (struct globs){task->writes.items, task->works ? task->writes.count : 0};
    node->revise = task->role->reviews ? node->revise : 0;
    if (!task->leads)
        return;
    struct expansion *own = node->expansion = arena_copy(loader->arena, above, sizeof *above);
    own->writes = task->writes;
    own->depth++;
    own->n_tasks = 0;
}

/* What a try must give back. */
struct extent {
    int nodes, *order;
    guint groups, parts;
    size_t edges;
};

static struct extent extent_of(const struct plan *plan) {
    return (struct extent){plan->n_nodes, plan->order, plan->layout->groups->len, plan->layout->parts->len,
                           plan->layout->edges};
}

static void shrink(struct plan *plan, struct extent to) {
    struct layout *layout = plan->layout;
    while (plan->n_nodes > to.nodes)
        g_hash_table_remove(plan->by_id, plan->nodes[--plan->n_nodes].id);
    while (layout->groups->len > to.groups)
        g_hash_table_remove(
            layout->by_id,
            ((struct group *)g_ptr_array_steal_index(layout->groups, layout->groups->len - 1))->id);
    g_ptr_array_set_size(layout->parts, (gint)to.parts);
    layout->edges = to.edges;
    plan->order = to.order;
}

static void lay_out_tasks(struct loader *loader, const struct node *planner, const json_t *list) {
    struct plan *plan = loader->plan;
    struct extent before = extent_of(plan);
    struct part *part = ARENA_NEW(loader->arena, struct part, 1);
    part->unit = *planner->unit;
    part->unit.prefix = arena_take(loader->arena, g_strconcat(planner->id, "/", NULL));
    g_ptr_array_add(plan->layout->parts, part);
    loader->scope = scope_of(plan, planner);
    load_task_defaults(loader, part, planner);
    declare_tasks(loader, planner, part, list);
    if (diagnostics_any(loader->diagnostics) ||
        !plan_fits(loader, planner->at, plan->n_nodes + (gint64)json_array_size(list)))
        return;
    for (guint i = before.groups; i < plan->layout->groups->len; i++) {
        struct group *group = plan->layout->groups->pdata[i];
        group->first = plan->n_nodes;
        group->count = 1;
        add_node(loader, group, group->id, planner->cell)->at = planner->at;
    }
    load_nodes(loader, before.nodes);
}

/* A slip in `expand` is the plan's, so it must show before a planner is paid, and never be laid to one. */
void try_expansion(struct loader *loader, struct node *planner) {
    struct plan *plan = loader->plan;
    struct extent before = extent_of(plan);
    g_autoptr(json_t) sample = json_pack("[{ss ss}]", "id", "TASK", "goal", "?");
    if (diagnostics_any(loader->diagnostics))
        return;
    lay_out_tasks(loader, planner, sample);
    if (!diagnostics_any(loader->diagnostics)) {
        planner->expansion->verify = plan->nodes[before.nodes].verify;
        find_guards(loader, before.nodes);
    }
    shrink(plan, before);
}

static char *describe_errors(struct diagnostics *diagnostics) {
    g_autofree char *rendered = diagnostics_render(diagnostics);
    GString *text = g_string_new(rendered);
    g_string_replace(text, "fleetrun: error: ", "", 0);
    g_string_replace(text, HINT, "; ", 0);
    return g_strchomp(g_string_free(text, false));
}

static void settle(struct loader *loader, const struct node *planner, int first, size_t count) {
    struct plan *plan = loader->plan;
    planner->expansion->first_task = first;
    planner->expansion->n_tasks = (int)count;
    planner->expansion->root->taken += (gint64)count;
    g_ptr_array_add(plan->grown, (void *)planner);
    relink_users(loader, planner, first);
    order_nodes(loader);
    find_guards(loader, first);
    for (int i = first; i < plan->n_nodes; i++)
        plan->nodes[i].left_out = planner->left_out;
}

static char *take_tasks(struct plan *plan, const struct node *planner, const char *answer, bool for_good) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) graph = json_parse_printed(answer, &error);
    const json_t *list = json_object_get(graph, "tasks");
    gint64 room = planner->expansion->max_nodes - planner->expansion->root->taken;
    if (!graph)
        return g_strdup_printf("the answer is not JSON: %s", error->message);
    if (!json_array_size(list))
        return g_strdup("the answer must be an object with `tasks`, a list of at least one");
    if ((gint64)json_array_size(list) > room)
        return g_strdup_printf("it has %zu tasks, and there is room for %ld", json_array_size(list), room);
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct loader loader = {.plan = plan, .arena = plan->arena, .diagnostics = diagnostics};
    struct extent before = extent_of(plan);
    lay_out_tasks(&loader, planner, list);
    if (!diagnostics_any(diagnostics))
        order_nodes(&loader);
    if (for_good && !diagnostics_any(diagnostics))
        settle(&loader, planner, before.nodes, json_array_size(list));
    else
        shrink(plan, before);
    return diagnostics_any(diagnostics) && plan->n_nodes == before.nodes ? describe_errors(diagnostics)
                                                                         : NULL;
}

char *plan_judge_tasks(struct plan *plan, const struct node *planner, const char *answer) {
    return take_tasks(plan, planner, answer, false);
}

char *plan_expand(struct plan *plan, const struct node *planner, const char *answer) {
    return take_tasks(plan, planner, answer, true);
}
