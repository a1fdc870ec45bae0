#include "spec/plan/load_node.h"

#include "spec/plan/assign.h"
#include "spec/plan/branch_name.h"
#include "spec/plan/defaults.h"
#include "spec/plan/expansion.h"
#include "spec/plan/form.h"
#include "spec/plan/guards.h"
#include "spec/plan/load_checks.h"
#include "spec/plan/load_network.h"
#include "spec/plan/load_review.h"
#include "spec/plan/load_role.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/needs.h"
#include "spec/plan/node_keys.h"
#include "spec/plan/policy.h"
#include "spec/plan/values.h"

static void adopt_task(struct loader *loader, struct node *node, const struct task *task) {
    const struct expansion *above = task->planner->expansion;
    node->planner = task->planner;
    node->role = task->role;
    node->ceiling = above->named;
    node->writes = (struct globs){task->writes.items, task->works ? task->writes.count : 0};
    node->revise = task->role->reviews ? node->revise : 0;
    if (!node_hides_files(node)) {
        node->hidden = task->planner->hidden;
        node->hidden_outside = task->planner->hidden_outside;
        node->hidden_names = task->planner->hidden_names;
    }
    if (!task->leads)
        return;
    struct expansion *own = node->expansion = arena_copy(loader->arena, above, sizeof *above);
    own->writes = task->writes;
    own->depth++;
    own->n_tasks = 0;
}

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

/* Trials are counted together, so all must meet the same tests. */
static void add_hidden_to_inputs(struct loader *loader, struct node *node) {
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (int i = 0; i < node->inputs.count; i++)
        g_ptr_array_add(items, (void *)node->inputs.items[i]);
    for (int i = 0; i < node->hidden.count && globs_lists(node->hidden, i); i++)
        g_ptr_array_add(items, (void *)node->hidden.items[i]);
    node->inputs = globs_assemble(loader->arena, items, (struct globs){0});
}

static void check_approvals(struct loader *loader, const struct tree *verify, const struct node *node) {
    int count = 0;
    for (int i = 0; i < node->verify.count; i++)
        count += node->verify.items[i].kind == CHECK_APPROVAL;
    if (count > 1)
        complain(loader, verify, "node '%s' has more than one `approval`" HINT "ask all of it in one",
                 node->id);
    else if (count && node->trials)
        complain(loader, verify,
                 "node '%s' has `trials`, whose changes never land, and an `approval`" HINT
                 "remove one of them",
                 node->id);
}

bool load_node(struct loader *loader, struct node *node) {
    const struct tree *map = node->group->map, *const *defaults = node->group->part->defaults;
    const struct tree *values[MAX_KEYS] = {0};
    if (map->kind != TREE_MAP) {
        complain(loader, node, "node '%s' must be a map" HINT "write `%s: {run: COMMAND}`", node->id,
                 node->id);
        return false;
    }
    form_collect(loader, &node_form, map, values);
    if (count_work(values) > 1 || count_work(values) + count_work(defaults) == 0) {
        complain(loader, node, "node '%s' %s" HINT "give it exactly one of run, prompt and prompt_file",
                 node->id, count_work(values) ? "has more than one thing to do" : "has nothing to do");
        return false;
    }
    bool asks_for_workspace = false, own_baseline = values[KEY_BASELINE];
    for (int i = 0; i < node_form.n_keys; i++)
        asks_for_workspace |= values[i] && node_form.keys[i].flags & NEEDS_A_WORKSPACE;
    merge_defaults(loader, values, defaults);
    link_needs(loader, node);
    struct draft draft = {.node = *node};
    draft.node.repair.attempts = 1;
    loader->scope = scope_of(loader->plan, &draft.node);
    g_autoptr(GPtrArray) reads = loader->scope.reads = g_ptr_array_new();
    if (defaults[KEY_ENV])
        read_variables(loader, defaults[KEY_ENV], &draft.node.env);
    form_apply(loader, &node_form, values, &draft);
    if (!values[KEY_RUN])
        complete_agent_node(loader, &draft, values);
    apply_policy(loader->plan, &draft.node);
    complete_network(loader, &draft.node);
    for (int i = 0; i < draft.node.verify.count; i++)
        if (draft.node.verify.items[i].review)
            load_reviewer(loader, &draft.node, &draft.node.verify.items[i]);
    complete_writes(&draft.node, asks_for_workspace);
    load_branch(loader, values[KEY_BRANCH], &draft.node);
    check_approvals(loader, values[KEY_VERIFY], &draft.node);
    if (draft.node.isolated)
        follow_links(loader, &draft.node);
    else
        draft.node.services.count = 0; /* they are the defaults' */
    if (draft.node.trials && draft.node.hidden.count)
        add_hidden_to_inputs(loader, &draft.node);
    if (draft.node.inputs.items || draft.node.trials)
        add_programs_to_inputs(loader, &draft.node);
    if (reads->len)
        draft.node.reads =
            arena_adopt(loader->arena, g_steal_pointer(&reads), (GDestroyNotify)g_ptr_array_unref);
    draft.node.skips_base_run =
        (own_baseline || defaults[KEY_BASELINE]) && draft.node.baseline == BASELINE_NONE;
    if (draft.node.baseline > BASELINE_NONE && !checks_look_at_files(draft.node.verify)) {
        if (own_baseline)
            complain(loader, values[KEY_BASELINE],
                     "`baseline` has no check to run" HINT "add a `run` or `file` check");
        draft.node.baseline = BASELINE_NONE;
    }
    *node = draft.node;
    if (node->kind == NODE_COMMAND && node->prompt)
        node->kind = NODE_AGENT;
    struct plan *plan = loader->plan;
    plan->has_workspaces |= node->isolated;
    plan->has_inputs |= node->inputs.items && !node->trials && !plan->fleet.launcher;
    plan->has_agents |= !values[KEY_RUN];
    plan->may_grow |= node->expansion || node->kind == NODE_MATRIX;
    loader->scope = scope_of(plan, node);
    return true;
}
