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
    GPtrArray *changes = change_graph_landed(state);
    for (guint i = 0; job->probe.absent && i < job->probe.absent->len; i++)
        g_ptr_array_remove(changes, job->probe.absent->pdata[i]);
    for (guint i = 0; i < job->layers->len; i++)
        if (((const struct change *)job->layers->pdata[i])->status != CHANGE_LANDED)
            g_ptr_array_add(changes, job->layers->pdata[i]);
    return changes;
}

/* Whether a node's own attempt judges the agents that it needs. */
static bool judges_its_needs(const struct node *node) {
    return !may_edit(node) && node->tests == TESTS_FIXED;
}

static GPtrArray *select_changes(const struct plan *plan, const struct run_state *state,
                                 const struct job *job, bool of_attempt, bool unseen) {
    const struct node_state *judge = state_node(state, job->node->id);
    GPtrArray *changes = suspects_among(state, job);
    g_autofree bool *ancestors =
        of_attempt && changes->len && judges_its_needs(job->node) ? plan_ancestors(plan, job->node) : NULL;
    guint count = 0;
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        const struct node *author = plan_find(plan, change->node);
        if (!author || !author->prompt || !change->edits.count || tests_are_editable(author) ||
            tests_are_written_by(author))
            continue;
        if ((of_attempt && change == job->attempt->change) ||
            (ancestors && ancestors[plan_index(plan, author)]) ||
            (unseen && !change_graph_has_seen(judge, change)))
            changes->pdata[count++] = (void *)change;
    }
    g_ptr_array_set_size(changes, (int)count);
    return changes;
}

GPtrArray *suspects_of(const struct plan *plan, const struct run_state *state, const struct job *job) {
    if (state_node(state, job->node->id)->status == STATUS_PASSED)
        return select_changes(plan, state, job, false, true);
    if (job_occasion(job) == OCCASION_VERIFY && judges_its_needs(job->node))
        return select_changes(plan, state, job, true, false);
    GPtrArray *own = g_ptr_array_new();
    if (suspects_will_include_own(job) && job->attempt->change && job->attempt->change->edits.count)
        g_ptr_array_add(own, job->attempt->change);
    return own;
}

GPtrArray *suspects_ever(const struct plan *plan, const struct run_state *state, const struct job *job) {
    return select_changes(plan, state, job, true, true);
}
