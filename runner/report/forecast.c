#include "runner/report/forecast.h"

#include "runner/store/history.h"

struct forecast {
    const struct plan *plan;
    const struct run_state *state;
    GHashTable *durations; /* a node's id → gint64 */
};

static bool note_duration(void *data, const char *node, gint64 duration) {
    GHashTable *durations = data;
    return !g_hash_table_contains(durations, node) &&
           g_hash_table_insert(durations, g_strdup(node), g_memdup2(&duration, sizeof duration));
}

struct forecast *forecast_new(const struct plan *plan, const struct run_folder *folder,
                              const struct run_state *state) {
    struct forecast forecast = {plan, state, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    history_durations(folder, json_text(state->request, "plan"), plan->n_nodes, note_duration,
                      forecast.durations);
    return g_memdup2(&forecast, sizeof forecast);
}

void forecast_free(struct forecast *forecast) {
    g_hash_table_unref(forecast->durations);
    g_free(forecast);
}

gint64 forecast_node(const struct forecast *forecast, const struct node_state *node, gint64 now) {
    const gint64 *past = g_hash_table_lookup(forecast->durations, node->id);
    gint64 spent = 0;
    for (const struct attempt_state *attempt = node->attempt; attempt; attempt = attempt->previous)
        spent += (attempt->finished ?: now) - attempt->started;
    return past ? MAX(*past - spent, 0) : 0;
}

struct time_left forecast_run(const struct forecast *forecast, int slots, gint64 now) {
    const struct plan *plan = forecast->plan;
    g_autofree gint64 *ends = g_new0(gint64, (size_t)plan->n_nodes);
    struct time_left left = {0};
    gint64 work = 0;
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]];
        const struct node_state *state = state_node(forecast->state, node->id);
        if (!state || state->hidden || state->status > STATUS_RUNNING)
            continue;
        gint64 own = state->is_tally ? 0 : forecast_node(forecast, state, now), *end = &ends[plan->order[i]];
        left.partial |= !own && !state->is_tally;
        work += own;
        for (int j = 0; j < node->n_needs; j++)
            *end = MAX(*end, ends[node->needs[j]]);
        *end += own;
        left.duration = MAX(left.duration, *end);
    }
    left.duration = MAX(left.duration, work / MAX(slots, 1));
    return left;
}
