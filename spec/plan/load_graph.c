#include "spec/plan/load_graph.h"

#include "spec/plan/declare.h"
#include "spec/plan/defaults.h"
#include "spec/plan/expansion.h"
#include "spec/plan/graph.h"
#include "spec/plan/guards.h"
#include "spec/plan/load_node.h"
#include "spec/plan/load_tasks.h"
#include "spec/plan/matrix.h"
#include "spec/plan/needs.h"
#include "spec/plan/node_parts.h"
#include "spec/plan/selection.h"

static void add_tasks(struct loader *loader, const struct node *planner, const json_t *list) {
    struct plan *plan = loader->plan;
    struct part *part = ARENA_NEW(loader->arena, struct part, 1);
    part->unit = *planner->unit;
    part->unit.prefix = arena_take(loader->arena, g_strconcat(planner->id, "/", NULL));
    plan->layout->planner = planner;
    loader->scope = scope_of(plan, planner);
    load_task_defaults(loader, part, planner);
    declare_tasks(loader, planner, part, list);
    const GPtrArray *groups = plan->layout->groups;
    if (diagnostics_any(loader->diagnostics) || !plan_fits(loader, planner->at, groups->len))
        return;
    layout_reserve(plan, groups->len);
    for (guint i = 0; i < groups->len; i++) {
        struct group *group = groups->pdata[i];
        group->first = layout_size(plan);
        group->count = 1;
        struct node *node = add_node(loader, group, group->id, planner->cell);
        node->at = planner->at;
        node->left_out = planner->left_out;
    }
    for (int i = 0; i < plan->n_nodes && !diagnostics_full(loader->diagnostics); i++)
        load_node(loader, &plan->nodes[i]);
}

/* A slip in `expand` is the plan's, so it must show before a planner is paid, and never be laid to one. The
 * sample has nodes of its own, but the plan's tables: the files, agents and secrets that it names are wanted.
 */
static void read_sample_task(struct loader *loader, struct node *planner) {
    g_autoptr(json_t) list = json_pack("[{ss ss}]", "id", "TASK", "goal", "?");
    struct plan sample = *loader->plan;
    layout_begin(&sample, loader->plan);
    struct loader inner = {.plan = &sample, .arena = loader->arena, .diagnostics = loader->diagnostics};
    add_tasks(&inner, planner, list);
    if (!diagnostics_any(loader->diagnostics)) {
        planner->expansion->verify = sample.nodes[0].verify;
        loader->plan->has_inputs = sample.has_inputs;
        if (planner->kind != NODE_MATRIX) /* whose values are not known yet */
            find_guards(&inner);
    }
    layout_end(&sample);
}

static void add_nodes(struct loader *loader, struct group *group) {
    int first = layout_size(loader->plan);
    g_autoptr(GArray) cells = group->matrix && !group->sources ? matrix_cells(loader, group) : NULL;
    for (guint i = 0; cells && i < cells->len; i++)
        add_node(loader, group, matrix_cell_id(loader, group, g_array_index(cells, int, i)),
                 g_array_index(cells, int, i));
    if (!cells)
        add_node(loader, group, group->id, 0);
    /* A computed matrix with no cells is still stood for by the node that awaited it. */
    if (layout_size(loader->plan) > first) {
        group->first = first;
        group->count = layout_size(loader->plan) - first;
    }
}

/* The node that awaits a matrix was read only to find its errors early, and what the run must be ready for.
 */
static void reduce_to_stand_in(struct loader *loader, struct node *node) {
    const struct group *group = node->group;
    *node =
        (struct node){.id = node->id,
                      .kind = NODE_MATRIX,
                      .at = node->at,
                      .unit = node->unit,
                      .group = group,
                      .needs = node->needs,
                      .n_needs = node->n_needs,
                      .need_sets = node->need_sets,
                      .role = node->role}; /* a reviewer holds changes back before its cells are known too */
    for (guint i = 0; i < group->sources->len; i++) {
        const struct group *source = group->sources->pdata[i];
        bool is_need = false;
        for (int j = 0; j < node->n_needs; j++)
            is_need |= layout_node(loader->plan, node->needs[j])->group == source;
        if (!is_need)
            complain(loader, group->matrix,
                     "'%s' is not among this node's needs" HINT
                     "list it in `needs` to compute a matrix from it",
                     source->id);
    }
}

static void load_nodes(struct loader *loader) {
    for (int i = 0; i < loader->plan->n_nodes && !diagnostics_full(loader->diagnostics); i++) {
        struct node *node = &loader->plan->nodes[i];
        if (!load_node(loader, node))
            continue;
        if (node->expansion && !diagnostics_any(loader->diagnostics))
            read_sample_task(loader, node);
        if (node->kind == NODE_MATRIX)
            reduce_to_stand_in(loader, node);
    }
}

/* `grown` is the node of the base that the new ones come from, or NULL. */
static void complete_graph(struct loader *loader, const struct node *grown) {
    struct plan *plan = loader->plan;
    if (!plan->to_inspect && !diagnostics_any(loader->diagnostics))
        add_parts(loader);
    if (grown && !diagnostics_any(loader->diagnostics))
        relink_users(loader, grown);
    if (!grown || !diagnostics_any(loader->diagnostics))
        plan->order = order_nodes(plan, loader->diagnostics);
    if (diagnostics_any(loader->diagnostics))
        return;
    refuse_shared_outputs(plan, loader->diagnostics);
    if (!grown && plan->has_inputs)
        refuse_unordered_inputs(plan, loader->diagnostics);
    if (plan->has_workspaces)
        find_guards(loader);
}

void lay_out_plan(struct loader *loader) {
    struct plan *plan = loader->plan;
    const GPtrArray *groups = plan->layout->groups;
    gint64 total = 0;
    for (guint i = 0; i < groups->len; i++) {
        struct group *group = groups->pdata[i];
        enter_unit(loader, &group->part->unit);
        total += group->matrix ? matrix_read(loader, group) : 1;
        if (!plan_fits(loader, group->key->at, total))
            return;
    }
    layout_reserve(plan, total);
    for (guint i = 0; i < groups->len; i++)
        add_nodes(loader, groups->pdata[i]);
    load_nodes(loader);
    /* From here on nodes must never move. Room that is never used is never touched, and so costs nothing. */
    if (plan->may_grow)
        layout_reserve(plan, NODE_LIMIT);
    complete_graph(loader, NULL);
}

void lay_out_cells(struct loader *loader, struct group *group) {
    const struct node *stand_in = loader->scope.node;
    gint64 cells = matrix_read(loader, group);
    if (!plan_fits(loader, group->key->at, cells) || diagnostics_any(loader->diagnostics))
        return;
    layout_reserve(loader->plan, cells);
    add_nodes(loader, group);
    load_nodes(loader);
    select_cells(loader->plan, group, loader->diagnostics);
    complete_graph(loader, stand_in);
}

void lay_out_tasks(struct loader *loader, const struct node *planner, const json_t *list) {
    add_tasks(loader, planner, list);
    complete_graph(loader, planner);
}
