#include "runner/core/excuse.h"

/* A check is excused if it fails without the changes of others, and passes without those of the dependents.
 * What a plain dependent did cannot be undone, so after one it is enough that the check fails without either.
 */
enum test { WITHOUT_OTHERS, WITHOUT_DEPENDENTS, WITHOUT_EITHER, TESTS };

struct excuse {
    const struct node *node;
    const struct attempt_state *attempt;
    GPtrArray *layers[TESTS], *absent[TESTS];
    enum test test;
    bool has_plain_dependent, is_refuted;
    const struct check_result *check; /* the first that has yet to be excused, or NULL */
};

/* Changes are whole files, so one that goes on from a dependent's edit cannot be had without it. */
static bool goes_on_from_any(const struct change *change, const GPtrArray *others) {
    for (guint i = 0; i < others->len; i++)
        if (changes_share_a_path(change, others->pdata[i]))
            return true;
    return false;
}

static void sort_changes(struct excuse *excuse, const struct change_graph *graph, const GPtrArray *changes,
                         const bool *follows) {
    const struct node_state *state = state_node(graph->state, excuse->node->id);
    for (guint i = 0; i < graph->state->landable->len; i++) {
        struct change *change = graph->state->landable->pdata[i];
        if (change->status != CHANGE_LANDED && !g_ptr_array_find((GPtrArray *)changes, change, NULL))
            continue;
        const struct node *author = plan_find(graph->plan, change->node);
        bool is_dependents = author && follows[plan_index(graph->plan, author)];
        bool is_left_out[TESTS] = {[WITHOUT_OTHERS] = !is_dependents && !change_graph_has_seen(state, change),
                                   [WITHOUT_DEPENDENTS] =
                                       is_dependents ||
                                       goes_on_from_any(change, excuse->absent[WITHOUT_DEPENDENTS])};
        is_left_out[WITHOUT_EITHER] = is_left_out[WITHOUT_OTHERS] || is_left_out[WITHOUT_DEPENDENTS];
        for (enum test test = 0; test < TESTS; test++)
            g_ptr_array_add(is_left_out[test] ? excuse->absent[test] : excuse->layers[test], change);
    }
}

static bool has_plain_dependent(const struct change_graph *graph, const struct attempt_state *attempt,
                                const bool *follows) {
    for (int i = 0; i < graph->plan->n_nodes; i++) {
        const struct attempt_state *other =
            follows[i] ? state_node(graph->state, graph->plan->nodes[i].id)->attempt : NULL;
        if (other && !other->change && other->work_seq > attempt->start_seq)
            return true;
    }
    return false;
}

struct excuse *excuse_new(const struct change_graph *graph, const struct node *node, const GPtrArray *changes,
                          gint64 seq) {
    struct excuse *excuse = g_new(struct excuse, 1);
    const struct attempt_state *attempt = state_node(graph->state, node->id)->attempt;
    *excuse = (struct excuse){.node = node, .attempt = attempt, .check = attempt->rechecks};
    for (enum test test = 0; test < TESTS; test++) {
        excuse->layers[test] = g_ptr_array_new();
        excuse->absent[test] = g_ptr_array_new();
    }
    while (excuse->check && excuse->check->seq <= seq)
        excuse->check = excuse->check->next;
    g_autofree bool *follows = plan_dependents(graph->plan, node);
    sort_changes(excuse, graph, changes, follows);
    excuse->has_plain_dependent =
        !state_change_waits(graph->state, attempt->change) && has_plain_dependent(graph, attempt, follows);
    excuse->is_refuted =
        !excuse->check || !(excuse->has_plain_dependent || excuse->absent[WITHOUT_DEPENDENTS]->len);
    return excuse;
}

void excuse_free(struct excuse *excuse) {
    for (enum test test = 0; test < TESTS; test++) {
        g_ptr_array_unref(excuse->layers[test]);
        g_ptr_array_unref(excuse->absent[test]);
    }
    g_free(excuse);
}

bool excuse_probe(struct excuse *excuse, struct output *output, int number) {
    if (excuse->is_refuted || !excuse->check || !excuse->check->number)
        return false;
    output_start_job(output, (struct job){.kind = JOB_PROBE,
                                          .node = excuse->node,
                                          .attempt = excuse->attempt,
                                          .layers = g_ptr_array_ref(excuse->layers[excuse->test]),
                                          .probe = {number, (int)excuse->check->number - 1,
                                                    g_ptr_array_ref(excuse->absent[excuse->test])}});
    return true;
}

void excuse_note(struct excuse *excuse, const struct job_result *result) {
    enum error_code code = result->problem.code;
    bool failed = code == ERROR_VERIFY_FAILED || code == ERROR_CHECK_BROKEN;
    if (excuse->test == WITHOUT_DEPENDENTS ? !code : excuse->test == WITHOUT_EITHER && failed) {
        excuse->check = excuse->check->next;
        excuse->test = WITHOUT_OTHERS;
    } else if (failed && (excuse->test == WITHOUT_OTHERS || excuse->has_plain_dependent)) {
        excuse->test++;
    } else {
        excuse->is_refuted = true;
    }
}

bool excuse_holds(const struct excuse *excuse) {
    return !excuse->is_refuted && !excuse->check;
}

const struct check_result *excuse_remainder(const struct excuse *excuse) {
    return excuse->check;
}
