/* `revise`: a reviewer's rejection sends back the nodes that its findings name. They, whatever was built on
 * them, and the review then run again. That waits until none of those is under way; the rest of the run goes
 * on. */
#include "runner/engine/attempt.h"

#include "verify/review.h"

static json_t *share_findings(const struct run *run, const struct node *reviewer) {
    const struct plan *plan = run->plan;
    g_autofree bool *ancestors = plan_ancestors(plan, reviewer);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    for (int i = 0; i < plan->n_nodes; i++)
        if (ancestors[i] && review_may_send_back(&plan->nodes[i], run_node_state(run, &plan->nodes[i])))
            g_ptr_array_add(candidates, &plan->nodes[i]);
    g_autofree char *answer = state_output(run->state, run_node_state(run, reviewer)->attempt);
    g_autoptr(json_t) verdict = review_parse(answer);
    return review_share_out(json_object_get(verdict, "findings"), candidates);
}

bool revision_request(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    if (node_is_reviewer(node) || !review_is_rejection(state->attempt))
        return false;
    g_autoptr(json_t) shares = share_findings(run, node);
    for (void *each = json_object_iter(shares); each; each = json_object_iter_next(shares, each))
        caching_reject(run, plan_find(run->plan, json_object_iter_key(each)));
    if (run->halt_reason || state->revisions >= node->revise || !json_object_size(shares))
        return false;
    schedule_pause(run->schedule, run_index(run, node));
    g_ptr_array_add(run->rejecters, (void *)node);
    return true;
}

static bool builds_on_any(const struct run *run, const json_t *bases, const bool *marks) {
    for (size_t i = 0; i < json_array_size(bases); i++) {
        const struct change *base = state_change(run->state, json_integer_value(json_array_get(bases, i)));
        const struct node *author =
            base && base->status != CHANGE_LANDED ? plan_find(run->plan, base->node) : NULL;
        if (author && marks[run_index(run, author)])
            return true;
    }
    return false;
}

static bool rests_on_any(const struct run *run, const struct node *node, const bool *marks) {
    const struct attempt_state *attempt = run_node_state(run, node)->attempt;
    for (int i = 0; i < node->n_needs; i++)
        if (marks[node->needs[i]])
            return true;
    return attempt && attempt->change && builds_on_any(run, attempt->change->builds_on, marks);
}

/* Nodes that took turns rest on each other in no order that the graph knows, so one pass may not do. */
static bool *mark_affected(const struct run *run, const json_t *shares) {
    const struct plan *plan = run->plan;
    bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    for (bool grew = true; grew;) {
        grew = false;
        for (int i = 0; i < plan->n_nodes; i++) {
            const struct node *node = &plan->nodes[plan->order[i]];
            if (!marks[plan->order[i]] && !node_is_reviewer(node) &&
                (json_object_get(shares, node->id) || rests_on_any(run, node, marks)))
                marks[plan->order[i]] = grew = true;
        }
    }
    return marks;
}

static bool are_at_rest(const struct run *run, const bool *marks) {
    for (int i = 0; i < run->plan->n_nodes; i++)
        if (marks[i] && schedule_is_under_way(run->schedule, i) &&
            !g_ptr_array_find(run->rejecters, &run->plan->nodes[i], NULL))
            return false;
    GHashTableIter attempts;
    g_hash_table_iter_init(&attempts, run->attempts);
    for (struct attempt *attempt; g_hash_table_iter_next(&attempts, (void **)&attempt, NULL);) {
        g_autoptr(json_t) bases = attempt->layers ? changes_encode(attempt->layers) : NULL;
        if (marks[run_index(run, attempt->node)] || builds_on_any(run, bases, marks))
            return false;
    }
    return true;
}

/* A graph that has been laid out stays as it is. */
static bool is_reopened(const struct node *node, const struct node_state *state) {
    return state->status != STATUS_PENDING && !state->hidden &&
           !(node->expansion && state->status == STATUS_PASSED) &&
           !(node->kind == NODE_MATRIX && node_is_laid_out(node));
}

static void reopen(struct run *run, const struct node *node, const struct node *reviewer, json_t *findings) {
    const struct attempt_state *attempt = run_node_state(run, node)->attempt;
    bool has_work = attempt && attempt->index && !node->trial;
    g_autofree char *why = g_strdup_printf(
        findings ? "'%s' sent it back" : "'%s' sent back work that it rests on", reviewer->id);
    record(run->recorder, &(struct event){.type = EVENT_NODE_RESET,
                                          .node = node->id,
                                          .node_reset = {.kind = findings   ? RESET_REVISE
                                                                 : has_work ? RESET_RERUN
                                                                            : RESET_AFRESH,
                                                         .begins_revision = node == reviewer,
                                                         .why = attempt && node != reviewer ? why : NULL,
                                                         .findings = findings}});
    g_ptr_array_remove(run->rejecters, (void *)node);
    schedule_reopen(run->schedule, run_index(run, node));
}

static bool try_revising(struct run *run, const struct node *reviewer) {
    g_autoptr(json_t) shares = share_findings(run, reviewer);
    g_autofree bool *marks = mark_affected(run, shares);
    marks[run_index(run, reviewer)] = true;
    if (!are_at_rest(run, marks))
        return false;
    for (int i = 0; i < run->plan->n_nodes; i++) {
        const struct node *node = &run->plan->nodes[i];
        /* A rejecter leaves the queue only by being reopened, whatever its status after a resume. */
        if (marks[i] &&
            (g_ptr_array_find(run->rejecters, node, NULL) || is_reopened(node, run_node_state(run, node))))
            reopen(run, node, reviewer, json_object_get(shares, node->id));
    }
    run_grow(run);
    return true;
}

bool revision_advance(struct run *run) {
    if (run->halt_reason && run->rejecters->len) {
        schedule_wake(run->schedule, run_index(run, g_ptr_array_steal_index(run->rejecters, 0)));
        return true;
    }
    for (guint i = 0; i < run->rejecters->len; i++)
        if (try_revising(run, run->rejecters->pdata[i]))
            return true;
    return false;
}
