#include "attribution/root_cause.h"

static const struct check_result *checks_that_failed_it(const struct node_state *node) {
    return node->problem.code == ERROR_VERIFY_FAILED && node->attempt ? node->attempt->checks : NULL;
}

GPtrArray *root_cause_sources(const struct node_state *node) {
    GPtrArray *ids = g_ptr_array_new();
    if (node->inherits_from)
        g_ptr_array_add(ids, (void *)node->inherits_from);
    for (const struct check_result *check = checks_that_failed_it(node); check; check = check->next)
        if (check->broken_by && !g_ptr_array_find_with_equal_func(ids, check->broken_by, g_str_equal, NULL))
            g_ptr_array_add(ids, (void *)check->broken_by);
    return ids;
}

bool root_cause_is_elsewhere(const struct node_state *node) {
    bool inherited = node->inherits_from;
    for (const struct check_result *check = checks_that_failed_it(node); check; check = check->next) {
        if (check->clause && (!check->broken_by || check->made_worse))
            return false;
        inherited |= check->clause != NULL;
    }
    return inherited;
}

GPtrArray *root_causes(const struct run_state *state, bool counted) {
    g_autoptr(GHashTable) involved = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (node->status == STATUS_FAILED && !node->owner && !(counted && node->allow_failure))
            g_ptr_array_add(open, (void *)node);
    }
    while (open->len) {
        const struct node_state *node = g_ptr_array_steal_index(open, open->len - 1);
        g_autoptr(GPtrArray) sources =
            node && g_hash_table_add(involved, (void *)node) ? root_cause_sources(node) : NULL;
        for (guint i = 0; sources && i < sources->len; i++)
            g_ptr_array_add(open, state_node(state, sources->pdata[i]));
    }
    GPtrArray *roots = g_ptr_array_new();
    for (guint i = 0; g_hash_table_size(involved) && i < state->nodes->len; i++)
        if (g_hash_table_contains(involved, state->nodes->pdata[i]) &&
            !root_cause_is_elsewhere(state->nodes->pdata[i]))
            g_ptr_array_add(roots, state->nodes->pdata[i]);
    return roots;
}
