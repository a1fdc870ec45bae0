#include "runner/core/suspects.h"

#include "runner/core/change_graph.h"
#include "verify/fixed_tests.h"

static bool may_edit(const struct node *node) {
    return node->prompt && node->writes.count;
}

bool suspects_will_include_own(const struct job *job) {
    return job_occasion(job) == OCCASION_VERIFY && may_edit(job->node) && !tests_are_editable(job->node);
}

GPtrArray *suspects_among(const struct run_state *state, const struct job *job) {
    GPtrArray *changes = g_ptr_array_copy(state->landed, NULL, NULL);
    for (guint i = 0; job->probe.absent && i < job->probe.absent->len; i++)
        g_ptr_array_remove(changes, job->probe.absent->pdata[i]);
    for (guint i = 0; i < job->layers->len; i++)
        if (((const struct change *)job->layers->pdata[i])->status != CHANGE_LANDED)
            g_ptr_array_add(changes, job->layers->pdata[i]);
    return changes;
}

/* An agent's `tests: editable` is leave for its own edits only. */
static bool judges_its_needs(const struct node *node) {
    return may_edit(node) || node->tests == TESTS_FIXED;
}

/* For the change of an agent that `judge` does not need. If they have the same checks, its own have judged
 * it. */
static bool may_deceive(const struct run_state *state, const struct change *change,
                        const struct node_state *judge) {
    return edits_find_test(change->edits) &&
           !json_equal(json_object_get(state_node(state, change->node)->definition, "verify"),
                       json_object_get(judge->definition, "verify"));
}

enum selection { OF_ATTEMPT = 1 << 0, UNSEEN = 1 << 1, WITH_WRITERS = 1 << 2 };

static GPtrArray *select_changes(const struct plan *plan, const struct run_state *state,
                                 const struct job *job, unsigned selection) {
    const struct node_state *judge = state_node(state, job->node->id);
    GPtrArray *changes = suspects_among(state, job);
    const struct change *own = job->attempt->change;
    if (own && job_is_attempt(job) && !g_ptr_array_find(changes, own, NULL))
        g_ptr_array_add(changes, (void *)own);
    g_autofree bool *ancestors = selection & OF_ATTEMPT && changes->len && judges_its_needs(job->node)
                                     ? plan_ancestors(plan, job->node)
                                     : NULL;
    guint count = 0;
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        const struct node *author = plan_find(plan, change->node);
        if (!author || !author->prompt || !change->edits.count || author->tests == TESTS_EDITABLE)
            continue;
        bool is_judged =
            (selection & OF_ATTEMPT && change == own) ||
            (ancestors && (ancestors[plan_index(plan, author)] || may_deceive(state, change, judge))) ||
            (selection & UNSEEN && !change_graph_has_seen(judge, change));
        if (is_judged && (selection & WITH_WRITERS ||
                          !(change == own ? tests_are_editable(author) : tests_are_task_of(author))))
            changes->pdata[count++] = (void *)change;
    }
    g_ptr_array_set_size(changes, (int)count);
    return changes;
}

static bool has_passed(const struct run_state *state, const struct job *job) {
    return state_node(state, job->node->id)->status == STATUS_PASSED;
}

GPtrArray *suspects_of(const struct plan *plan, const struct run_state *state, const struct job *job) {
    if (has_passed(state, job))
        return select_changes(plan, state, job, UNSEEN);
    if (job_occasion(job) == OCCASION_VERIFY && !may_edit(job->node))
        return select_changes(plan, state, job, OF_ATTEMPT);
    GPtrArray *own = g_ptr_array_new();
    if (suspects_will_include_own(job) && job->attempt->change && job->attempt->change->edits.count)
        g_ptr_array_add(own, job->attempt->change);
    return own;
}

GPtrArray *suspects_ever(const struct plan *plan, const struct run_state *state, const struct job *job,
                         bool with_writers) {
    unsigned selection = OF_ATTEMPT | (with_writers ? WITH_WRITERS : 0);
    if (has_passed(state, job))
        return select_changes(plan, state, job, selection | UNSEEN);
    return job_occasion(job) == OCCASION_VERIFY ? select_changes(plan, state, job, selection)
                                                : g_ptr_array_new();
}
