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

GPtrArray *suspects_of(const struct plan *plan, const struct run_state *state, const struct job *job) {
    const struct node_state *judge = state_node(state, job->node->id);
    bool has_passed = judge->status == STATUS_PASSED;
    GPtrArray *suspects = g_ptr_array_new();
    if (suspects_will_include_own(job) && job->attempt->change && job->attempt->change->edits.count)
        g_ptr_array_add(suspects, job->attempt->change);
    if (!has_passed &&
        (may_edit(job->node) || job->node->tests == TESTS_EDITABLE || job_occasion(job) != OCCASION_VERIFY))
        return suspects;
    g_autoptr(GPtrArray) changes = suspects_among(state, job);
    g_autofree bool *ancestors = has_passed || !changes->len ? NULL : plan_ancestors(plan, job->node);
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        const struct node *author = plan_find(plan, change->node);
        if (author && author->prompt && change->edits.count && !tests_are_editable(author) &&
            !tests_are_written_by(author) &&
            (ancestors ? ancestors[plan_index(plan, author)] : !change_graph_has_seen(judge, change)))
            g_ptr_array_add(suspects, (void *)change);
    }
    return suspects;
}
