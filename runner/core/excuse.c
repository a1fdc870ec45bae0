#include "runner/core/excuse.h"

/* A probe that excuses a check if it ends with `code`. */
struct test {
    GPtrArray *layers, *absent;
    enum error_code code;
};

struct excuse {
    const struct node *node;
    const struct attempt_state *attempt;
    struct test tests[2];
    int n_tests, next_test;
    bool has_failures;
    const struct check_result *check; /* the first that has yet to be excused, or NULL */
};

static struct test *add_test(struct excuse *excuse, enum error_code code) {
    excuse->tests[excuse->n_tests] = (struct test){g_ptr_array_new(), g_ptr_array_new(), code};
    return &excuse->tests[excuse->n_tests++];
}

/* It passes without their changes. */
static void leave_out_dependents(struct excuse *excuse, const struct change_graph *graph,
                                 const GPtrArray *changes, const bool *follows) {
    struct test *test = add_test(excuse, ERROR_NONE);
    for (guint i = 0; i < graph->state->landable->len; i++) {
        struct change *change = graph->state->landable->pdata[i];
        const struct node *author = plan_find(graph->plan, change->node);
        bool is_landing = g_ptr_array_find((GPtrArray *)changes, change, NULL);
        if (author && follows[plan_index(graph->plan, author)] &&
            (is_landing || change->status == CHANGE_LANDED))
            g_ptr_array_add(test->absent, change);
        else if (is_landing)
            g_ptr_array_add(test->layers, change);
    }
    if (!test->absent->len) {
        g_ptr_array_unref(test->layers);
        g_ptr_array_unref(test->absent);
        excuse->n_tests--;
    }
}

/* What a plain command did cannot be undone. It is the cause if the check fails with no change that is new to
 * it. */
static void leave_out_news(struct excuse *excuse, const struct change_graph *graph) {
    struct test *test = add_test(excuse, ERROR_VERIFY_FAILED);
    const struct node_state *state = state_node(graph->state, excuse->node->id);
    for (guint i = 0; i < graph->state->landable->len; i++) {
        struct change *change = graph->state->landable->pdata[i];
        if (change->status == CHANGE_LANDED && !change_graph_has_seen(state, change))
            g_ptr_array_add(test->absent, change);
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
    while (excuse->check && excuse->check->seq <= seq)
        excuse->check = excuse->check->next;
    excuse->has_failures = excuse->check;
    g_autofree bool *follows = change_graph_dependents(graph->plan, node);
    leave_out_dependents(excuse, graph, changes, follows);
    if (!state_change_waits(graph->state, attempt->change) && has_plain_dependent(graph, attempt, follows))
        leave_out_news(excuse, graph);
    return excuse;
}

void excuse_free(struct excuse *excuse) {
    for (int i = 0; i < excuse->n_tests; i++) {
        g_ptr_array_unref(excuse->tests[i].layers);
        g_ptr_array_unref(excuse->tests[i].absent);
    }
    g_free(excuse);
}

bool excuse_probe(struct excuse *excuse, struct output *output, int number) {
    if (!excuse->check || !excuse->check->number || excuse->next_test == excuse->n_tests)
        return false;
    const struct test *test = &excuse->tests[excuse->next_test];
    output_start_job(output, (struct job){.kind = JOB_PROBE,
                                          .node = excuse->node,
                                          .attempt = excuse->attempt,
                                          .layers = g_ptr_array_ref(test->layers),
                                          .probe = {number, (int)excuse->check->number - 1,
                                                    g_ptr_array_ref(test->absent)}});
    return true;
}

void excuse_note(struct excuse *excuse, const struct job_result *result) {
    enum error_code code =
        result->problem.code == ERROR_CHECK_BROKEN ? ERROR_VERIFY_FAILED : result->problem.code;
    if (code != excuse->tests[excuse->next_test++].code)
        return;
    excuse->check = excuse->check->next;
    excuse->next_test = 0;
}

bool excuse_holds(const struct excuse *excuse) {
    return excuse->has_failures && !excuse->check;
}
