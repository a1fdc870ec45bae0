/* Nodes that join a run under way: the cells of a computed matrix, and a planner's tasks. */
#include "runner/engine/run.h"

#include "runner/engine/begin.h"
#include "spec/plan/expand.h"

/* Those that were there before, and now need new ones, are recorded again. */
static void announce(struct run *run, int first) {
    for (int i = 0; i < run->plan->n_nodes; i++) {
        const struct node *node = &run->plan->nodes[i];
        if (i >= first || (node->n_needs && node->needs[node->n_needs - 1] >= first))
            record_planned(run->plan, node, run->recorder);
    }
    run_grow(run);
}

char *growth_add_cells(struct run *run, const struct node *node) {
    int first = run->plan->n_nodes;
    /* On a resume it may have been laid out already. */
    char *why = node_is_laid_out(node) ? NULL : needs_grow(run->plan, node, &run->needs);
    if (!why)
        announce(run, first);
    return why;
}

char *growth_add_tasks(struct run *run, const struct node *planner) {
    int first = run->plan->n_nodes;
    g_autofree char *answer = state_output(run->state, run_node_state(run, planner)->attempt);
    char *why = planner->expansion->n_tasks ? NULL : plan_expand(run->plan, planner, answer);
    if (!why)
        announce(run, first);
    return why;
}
