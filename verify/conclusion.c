#include "verify/conclusion.h"

#include "spec/plan/selection.h"

static bool is_acceptable(const struct node_state *node) {
    return node->owner || node->status == STATUS_PASSED ||
           (node->status == STATUS_SKIPPED && node->reason != SKIP_UNRECORDED) ||
           (node->status == STATUS_FAILED && node->allow_failure);
}

/* One from the cache counts, as does one from before a resume. */
static bool has_result(const struct node_state *node) {
    return !node->hidden && !node->owner && node->status != STATUS_SKIPPED &&
           node->reason != PASSED_EMPTY_MATRIX;
}

/* NULL if one of the nodes that the name stands for has a result, or if --from left them all out. */
static char *describe_unmet(const struct plan *plan, const struct run_state *state, const char *name) {
    g_autoptr(GArray) named = selection_named(plan, name);
    const struct node_state *skipped = NULL;
    bool wanted = false;
    for (guint i = 0; i < named->len; i++) {
        const struct node *node = &plan->nodes[g_array_index(named, int, i)];
        const struct node_state *ended = node->left_out ? NULL : state_node(state, node->id);
        if (ended && has_result(ended))
            return NULL;
        wanted |= !node->left_out;
        if (!skipped && ended && ended->status == STATUS_SKIPPED)
            skipped = ended;
    }
    if (skipped)
        return g_strdup_printf("--only asked for '%s', which was skipped: %s", name,
                               skipped->skip_note ?: "a need did not pass");
    return wanted ? g_strdup_printf("--only asked for '%s', whose matrix has no cells", name) : NULL;
}

enum status conclude_run(const struct plan *plan, const json_t *only, const struct run_state *state,
                         char **why) {
    bool any_ran = false;
    for (guint i = 0; i < state->nodes->len; i++)
        if (((const struct node_state *)state->nodes->pdata[i])->status == STATUS_WAITING)
            return STATUS_WAITING;
    for (guint i = 0; i < state->nodes->len; i++) {
        if (!is_acceptable(state->nodes->pdata[i]))
            return STATUS_FAILED;
        any_ran |= has_result(state->nodes->pdata[i]);
    }
    for (size_t i = 0; i < json_array_size(only); i++) {
        g_autofree char *unmet =
            describe_unmet(plan, state, json_string_value(json_array_get(only, i)) ?: "");
        if (unmet) {
            *why = g_strconcat(any_ran ? "" : NOTHING_RAN "; ", unmet, NULL);
            return STATUS_FAILED;
        }
    }
    *why = any_ran ? NULL : g_strdup(NOTHING_RAN);
    return any_ran ? STATUS_PASSED : STATUS_SKIPPED;
}
