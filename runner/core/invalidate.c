#include "runner/core/invalidate.h"
#include "runner/core/change_graph.h"

const char *invalidate_find_base(const struct plan *plan, const struct run_state *state, const json_t *seqs,
                                 const struct change *change, const bool *redone) {
    for (size_t i = 0; i < json_array_size(seqs); i++) {
        const struct change *base = state_change(state, json_integer_value(json_array_get(seqs, i)));
        const struct node *author = base ? plan_find(plan, base->node) : NULL;
        if (base && base->status != CHANGE_LANDED && (!author || redone[plan_index(plan, author)]) &&
            !(change && change_graph_can_spare(plan, change, base)))
            return base->node;
    }
    return NULL;
}

static struct undermined find_cause(const struct plan *plan, const struct run_state *state,
                                    const struct node *node, const bool *redone) {
    const struct attempt_state *attempt = state_node(state, node->id)->attempt;
    struct undermined by = {
        .base = attempt && attempt->change
                    ? invalidate_find_base(plan, state, attempt->change->builds_on, attempt->change, redone)
                    : NULL};
    for (int i = 0; i < node->n_needs && !by.need; i++)
        by.need = redone[node->needs[i]] ? &plan->nodes[node->needs[i]] : NULL;
    return by;
}

/* Changes build on each other in an order that the graph does not know, so one pass may not do. */
void invalidate(const struct plan *plan, const struct run_state *state, bool *redone,
                bool (*redo)(void *data, const struct node *node, struct undermined by), void *data) {
    for (bool grew = true; grew;) {
        grew = false;
        for (const int *index = plan->order; index < plan->order + plan->n_nodes; index++) {
            const struct node *node = &plan->nodes[*index];
            if (node->kind != NODE_REVIEW && redo(data, node, find_cause(plan, state, node, redone)) &&
                !redone[*index])
                redone[*index] = grew = true;
        }
    }
}
