/* Reads a plan's nodes, each over the plan's defaults. */
#include "spec/plan/node_keys.h"

#include "spec/plan/expand.h"
#include "spec/plan/load_writes.h"

static void complete_agent_node(struct loader *loader, struct draft *draft,
                                const struct tree *const *values) {
    struct node *node = &draft->node;
    node->timeout = node->timeout ?: DEFAULT_TIMEOUT;
    if (node->group->task)
        adopt_task(loader, node, node->group->task);
    if (node->expansion && !node->role)
        read_role(loader, tree_of_text(loader->arena, "planner", node->at), &node->role);
    node->role = node->role ?: &role_unrestricted;
    add_role_checks(loader, node);
    if (node->expansion)
        add_check(loader, &node->verify, (struct check){.kind = CHECK_TASKS, .name = "tasks"});
    if (node->expansion && (node->trials || node->role->reviews || node->baseline == BASELINE_SKIP))
        complain(loader, node,
                 "node '%s' has `expand`, and so must answer once, with tasks" HINT
                 "remove its `trials`, its `baseline` or its reviewing role",
                 node->id);
    if (node->revise && tree_get(node->group->map, "revise") && (!node->role->reviews || node->trials))
        complain(loader, values[KEY_REVISE],
                 "`revise` is for one verdict on other nodes' work" HINT
                 "give the node `role: reviewer`, and no `trials`; for a `review` check, use `repair`");
    draft->wishes.effort_at = values[KEY_EFFORT];
    if (draft->wishes.agent || !values[KEY_AGENT])
        assign_agents(loader, node, &draft->wishes);
}

/* The node that awaits a matrix was read only to find its errors early, and what the run must be ready for.
 */
static void keep_node(struct loader *loader, struct node *node, const struct draft *draft,
                      const struct tree *const *values) {
    struct plan *plan = loader->plan;
    plan->has_workspaces |= draft->node.isolated;
    plan->has_inputs |= draft->node.inputs.items && !draft->node.trials && !plan->fleet.launcher;
    plan->has_agents |= !values[KEY_RUN];
    struct node bare = *node;
    *node = draft->node;
    if (node->kind == NODE_COMMAND && node->prompt)
        node->kind = NODE_AGENT;
    if (node->expansion && !node->planner)
        try_expansion(loader, node);
    if (node->kind != NODE_MATRIX)
        return;
    *node = bare;
    node->role = draft->node.role; /* a reviewer holds changes back before its cells are known too */
    for (guint i = 0; !node->group->task && i < node->group->sources->len; i++) {
        bool is_need = false;
        for (int j = 0; j < node->n_needs; j++)
            is_need |= plan->nodes[node->needs[j]].group == node->group->sources->pdata[i];
        if (!is_need)
            complain(loader, node->group->matrix,
                     "'%s' is not among this node's needs" HINT
                     "list it in `needs` to compute a matrix from it",
                     ((const struct group *)node->group->sources->pdata[i])->id);
    }
}

static void load_node(struct loader *loader, struct node *node) {
    const struct tree *map = node->group->map, *const *defaults = node->group->part->defaults;
    const struct tree *values[MAX_KEYS] = {0};
    if (map->kind != TREE_MAP) {
        complain(loader, node, "node '%s' must be a map" HINT "write `%s: {run: COMMAND}`", node->id,
                 node->id);
        return;
    }
    form_collect(loader, &node_form, map, values);
    if (count_work(values) > 1 || count_work(values) + count_work(defaults) == 0) {
        complain(loader, node, "node '%s' %s" HINT "give it exactly one of run, prompt and prompt_file",
                 node->id, count_work(values) ? "has more than one thing to do" : "has nothing to do");
        return;
    }
    bool asks_for_workspace = false, own_baseline = values[KEY_BASELINE];
    for (int i = 0; i < node_form.n_keys; i++)
        asks_for_workspace |= values[i] && node_form.keys[i].flags & NEEDS_A_WORKSPACE;
    merge_defaults(loader, values, defaults);
    link_needs(loader, node);
    struct draft draft = {.node = *node};
    draft.node.repair.attempts = 1;
    loader->scope = scope_of(loader->plan, &draft.node);
    loader->scope.reads = loader->reads =
        loader->reads ?: arena_adopt(loader->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    if (defaults[KEY_ENV])
        read_variables(loader, defaults[KEY_ENV], &draft.node.env);
    form_apply(loader, &node_form, values, &draft);
    if (!values[KEY_RUN])
        complete_agent_node(loader, &draft, values);
    apply_policy(loader, &draft.node);
    for (int i = 0; i < draft.node.verify.count; i++)
        if (draft.node.verify.items[i].review)
            load_reviewer(loader, &draft.node, &draft.node.verify.items[i]);
    complete_writes(&draft.node, asks_for_workspace);
    if (draft.node.isolated)
        follow_links(loader, &draft.node);
    if (draft.node.inputs.items || draft.node.trials)
        add_programs_to_inputs(loader, &draft.node);
    draft.node.reads = loader->reads->len ? g_steal_pointer(&loader->reads) : NULL;
    if (draft.node.baseline > BASELINE_NONE && !checks_look_at_files(draft.node.verify)) {
        if (own_baseline)
            complain(loader, values[KEY_BASELINE],
                     "`baseline` has no check to run" HINT "add a `run` or `file` check");
        draft.node.baseline = BASELINE_NONE;
    }
    keep_node(loader, node, &draft, values);
    loader->scope = scope_of(loader->plan, node);
}

void load_nodes(struct loader *loader, int first) {
    struct plan *plan = loader->plan;
    int end = plan->n_nodes;
    for (int i = first; i < end && !diagnostics_full(loader->diagnostics); i++)
        load_node(loader, &plan->nodes[i]);
    for (int i = first; i < end && !plan->to_inspect && !diagnostics_any(loader->diagnostics); i++)
        (plan->nodes[i].trials ? add_trials : add_reviewers)(loader, &plan->nodes[i]);
}
