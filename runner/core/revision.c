#include "runner/core/revision.h"

#include "runner/core/change_graph.h"
#include "runner/core/invalidate.h"
#include "verify/review.h"

struct revisions {
    const struct plan *plan;
    const struct run_state *state;
    struct output *output;
    GPtrArray *rejecters; /* whose revisions wait to begin */
    GPtrArray *culprits;  /* whose repairs do */
};

/* One revision, as it is being worked out. */
struct revision {
    const struct revisions *all;
    const struct node *reviewer, *culprit; /* one is NULL */
    json_t *shares;                        /* from each node that is sent back to its findings */
    bool *redone;
};

struct revisions *revisions_new(const struct plan *plan, const struct run_state *state,
                                struct output *output) {
    return g_memdup2(&(struct revisions){plan, state, output, g_ptr_array_new(), g_ptr_array_new()},
                     sizeof(struct revisions));
}

void revisions_free(struct revisions *revisions) {
    g_ptr_array_unref(revisions->rejecters);
    g_ptr_array_unref(revisions->culprits);
    g_free(revisions);
}

static json_t *share_findings(const struct revisions *revisions, const struct node *reviewer) {
    const struct plan *plan = revisions->plan;
    g_autofree bool *ancestors = plan_ancestors(plan, reviewer);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    for (int i = 0; i < plan->n_nodes; i++)
        if (ancestors[i] &&
            review_may_send_back(&plan->nodes[i], state_node(revisions->state, plan->nodes[i].id)))
            g_ptr_array_add(candidates, &plan->nodes[i]);
    g_autofree char *answer =
        state_output(revisions->state, state_node(revisions->state, reviewer->id)->attempt);
    g_autoptr(json_t) verdict = review_parse(answer);
    return review_share_out(json_object_get(verdict, "findings"), candidates);
}

bool revisions_request(struct revisions *revisions, const struct node *node, bool is_halted) {
    const struct node_state *state = state_node(revisions->state, node->id);
    if (node->kind == NODE_REVIEW || !review_is_rejection(state->attempt))
        return false;
    g_autoptr(json_t) shares = share_findings(revisions, node);
    for (void *each = json_object_iter(shares); each; each = json_object_iter_next(shares, each)) {
        const char *id = json_object_iter_key(each);
        output_forget(revisions->output, plan_find(revisions->plan, id),
                      state_node(revisions->state, id)->attempt, REVIEW_REJECTED);
    }
    if (is_halted || state->revisions >= node->revise || !json_object_size(shares))
        return false;
    g_ptr_array_add(revisions->rejecters, (void *)node);
    return true;
}

const struct node *revisions_give_up(struct revisions *revisions) {
    return revisions->rejecters->len ? g_ptr_array_steal_index(revisions->rejecters, 0) : NULL;
}

void revisions_request_repair(struct revisions *revisions, const struct node *node) {
    g_ptr_array_add(revisions->culprits, (void *)node);
}

bool revisions_give_up_repairs(struct revisions *revisions) {
    bool had_any = revisions->culprits->len;
    g_ptr_array_set_size(revisions->culprits, 0);
    return had_any;
}

static bool is_affected(void *data, const struct node *node, struct undermined by) {
    const struct revision *revision = data;
    return by.need || node == revision->culprit || json_object_get(revision->shares, node->id) || by.base;
}

/* Gives it its `redone`, for the caller to free. */
static bool *work_out(struct revision *revision) {
    const struct plan *plan = revision->all->plan;
    revision->redone = g_new0(bool, (size_t)plan->n_nodes);
    invalidate(plan, revision->all->state, revision->redone, is_affected, revision);
    revision->redone[plan_index(plan, revision->reviewer ?: revision->culprit)] = true;
    return revision->redone;
}

bool revisions_hold_back(const struct revisions *revisions, const struct node *node) {
    for (guint i = 0; i < revisions->culprits->len; i++) {
        g_autofree bool *redone =
            work_out(&(struct revision){revisions, .culprit = revisions->culprits->pdata[i]});
        if (redone[plan_index(revisions->plan, node)])
            return true;
    }
    return false;
}

static bool is_affected_job(const struct job *job, const void *data) {
    const struct revision *revision = data;
    const struct plan *plan = revision->all->plan;
    g_autoptr(json_t) bases = changes_encode(job->layers);
    return revision->redone[plan_index(plan, job->node)] ||
           invalidate_find_base(plan, revision->all->state, bases, NULL, revision->redone);
}

static bool is_rejecter(const struct revisions *revisions, const struct node *node) {
    return g_ptr_array_find(revisions->rejecters, node, NULL);
}

static bool is_at_rest(const struct revision *revision, const struct schedule *schedule) {
    const struct plan *plan = revision->all->plan;
    for (int i = 0; i < plan->n_nodes; i++)
        if (revision->redone[i] && schedule_is_under_way(schedule, i) &&
            !is_rejecter(revision->all, &plan->nodes[i]))
            return false;
    return !output_has_job(revision->all->output, is_affected_job, revision);
}

/* A graph that has been laid out stays as it is. */
static bool is_reopened(const struct node *node, const struct node_state *state) {
    return (state->status != STATUS_PENDING ||
            (state->attempt && state->attempt->change && state->attempt->round == state->round)) &&
           !state->hidden && !(node->expansion && state->status == STATUS_PASSED) &&
           !(node->kind == NODE_MATRIX && node_is_laid_out(node));
}

static void record_reset(const struct revision *revision, const struct node *node) {
    const struct attempt_state *attempt = state_node(revision->all->state, node->id)->attempt;
    json_t *findings = json_object_get(revision->shares, node->id);
    bool is_reviewer = node == revision->reviewer, has_work = attempt && attempt->index && !node->trial;
    g_autofree char *why =
        revision->reviewer
            ? g_strdup_printf(findings ? "'%s' sent it back" : "'%s' sent back work that it rests on",
                              revision->reviewer->id)
        : node == revision->culprit
            ? NULL
            : g_strdup_printf("it rests on '%s', which is being repaired", revision->culprit->id);
    enum reset_kind kind = findings ? RESET_REVISE : has_work ? RESET_RERUN : RESET_AFRESH;
    output_record(revision->all->output,
                  &(struct event){.type = EVENT_NODE_RESET,
                                  .node = node->id,
                                  .node_reset = {.kind = node == revision->culprit ? RESET_CONTINUE : kind,
                                                 .why = attempt && !is_reviewer ? why : NULL,
                                                 .begins_revision = is_reviewer,
                                                 .findings = findings}});
}

static GPtrArray *try_revising(struct revisions *revisions, const struct node *reviewer,
                               const struct node *culprit, const struct schedule *schedule) {
    const struct plan *plan = revisions->plan;
    g_autoptr(json_t) shares = reviewer ? share_findings(revisions, reviewer) : NULL;
    struct revision revision = {revisions, reviewer, culprit, shares, NULL};
    g_autofree bool *redone = work_out(&revision);
    if (!is_at_rest(&revision, schedule))
        return NULL;
    GPtrArray *reopened = g_ptr_array_new();
    for (struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        /* A rejecter leaves the queue only by being reopened, whatever its status after a resume. */
        if (redone[plan_index(plan, node)] && (g_ptr_array_remove(revisions->rejecters, node) ||
                                               g_ptr_array_remove(revisions->culprits, node) ||
                                               is_reopened(node, state_node(revisions->state, node->id)))) {
            record_reset(&revision, node);
            g_ptr_array_add(reopened, node);
        }
    }
    return reopened;
}

GPtrArray *revisions_begin(struct revisions *revisions, const struct schedule *schedule) {
    GPtrArray *reopened = NULL;
    for (guint i = 0; i < revisions->rejecters->len && !reopened; i++)
        reopened = try_revising(revisions, revisions->rejecters->pdata[i], NULL, schedule);
    for (guint i = 0; i < revisions->culprits->len && !reopened; i++)
        reopened = try_revising(revisions, NULL, revisions->culprits->pdata[i], schedule);
    return reopened;
}
