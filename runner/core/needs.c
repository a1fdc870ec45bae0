#include "runner/core/needs.h"

static struct need_result read_need(void *data, const char *id) {
    const struct need_source *source = data;
    const struct node_state *need = state_node(source->state, id);
    const struct attempt_state *last = need->attempt;
    const char *unmasked = last && last->masked && source->secret_outputs
                               ? g_hash_table_lookup(source->secret_outputs, id)
                               : NULL;
    const struct change *change = state_accepted_change(need);
    struct need_result result = {.status = status_names[need->status],
                                 .output = g_strdup(unmasked) ?: state_node_output(source->state, need),
                                 .branch = change ? change->branch : NULL,
                                 .commit = change ? change->commit : NULL};
    if (last && last->cut)
        result.unusable = "is too long to use as a value";
    else if (last && last->masked && !unmasked)
        result.unusable = "held a secret, which was not stored for a resume";
    return result;
}

struct scope needs_scope(const struct plan *plan, const struct node *node, struct need_source *source) {
    struct scope scope = scope_of(plan, node);
    scope.read_need = read_need;
    scope.data = source;
    scope.resolver.lazy = true;
    return scope;
}

static bool has_failed(const struct node_state *node) {
    return (node->status == STATUS_FAILED && !node->allow_failure) || json_array_size(node->blocked_by);
}

static bool any_ancestor_failed(const struct plan *plan, const struct node *node,
                                const struct run_state *state) {
    g_autofree bool *ancestors = plan_ancestors(plan, node);
    for (int i = 0; i < plan->n_nodes; i++)
        if (ancestors[i] && has_failed(state_node(state, plan->nodes[i].id)))
            return true;
    return false;
}

static bool is_skipped(const void *state, const struct node *need) {
    return state_node(state, need->id)->status == STATUS_SKIPPED;
}

const struct node *needs_find_skipped(const struct plan *plan, const struct node *node,
                                      const struct run_state *state) {
    return node_skipped_by(plan, node, is_skipped, state);
}

enum needs_answer needs_decide(const struct plan *plan, const struct node *node, struct need_source *source,
                               GError **error) {
    bool blocked = false, skipped = needs_find_skipped(plan, node, source->state);
    for (int i = 0; i < node->n_needs; i++)
        blocked |= has_failed(state_node(source->state, plan->nodes[node->needs[i]].id));
    if (!node->minds_failure && (blocked || skipped))
        return blocked ? NEEDS_BLOCKED : NEEDS_CONDITION;
    if (!node->condition)
        return NEEDS_RUN;
    struct scope scope = needs_scope(plan, node, source);
    scope.failure = node->minds_failure && (blocked || any_ancestor_failed(plan, node, source->state));
    scope.success = !blocked && !skipped;
    bool holds;
    if (!scope_condition(&scope, node->condition, &holds, error))
        return NEEDS_ERROR;
    if (holds || !blocked)
        return holds ? NEEDS_RUN : NEEDS_CONDITION;
    /* It is blocked if it would have run but for the failure. */
    scope.failure = false;
    scope.success = !skipped;
    return scope_condition(&scope, node->condition, &holds, NULL) && holds ? NEEDS_BLOCKED : NEEDS_CONDITION;
}

bool needs_may_clean_up(const struct node *node) {
    return node->minds_failure && node->condition && node->kind == NODE_COMMAND && !node->trial;
}

bool needs_cleans_up(const struct plan *plan, const struct node *node, struct need_source *source) {
    if (!needs_may_clean_up(node))
        return false;
    struct scope scope = needs_scope(plan, node, source);
    scope.failure = any_ancestor_failed(plan, node, source->state);
    bool holds;
    return scope_condition(&scope, node->condition, &holds, NULL) && holds;
}
