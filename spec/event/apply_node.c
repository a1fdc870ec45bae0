/* Folds the events that plan, reset, finish and remove a node. */
#include "spec/event/apply.h"

static void set_hidden(struct run_state *state, struct node_state *node, bool hidden) {
    if (node->hidden && !hidden)
        g_ptr_array_add(state->nodes, node);
    else if (!node->hidden && hidden)
        g_ptr_array_remove(state->nodes, node);
    node->hidden = hidden;
}

static void set_owner(struct run_state *state, struct node_state *node, struct node_state *owner) {
    /* Parts nest no deeper than a trial's reviewer, and never in a circle, whatever an archive claims. */
    if (node->owner == owner || owner == node ||
        (owner && (node->children || (owner->owner && owner->owner->owner))))
        return;
    if (node->owner)
        g_ptr_array_remove(node->owner->children, node);
    if (owner && !owner->children)
        owner->children = arena_adopt(state->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    if (owner)
        g_ptr_array_add(owner->children, node);
    node->owner = owner;
}

static void plan_node(struct run_state *state, struct node_state *node, const struct event *event) {
    if (!node) {
        node = ARENA_NEW(state->arena, struct node_state, 1);
        node->id = keep(state, event->node);
        node->hidden = true;
        bool on_call = event->node_planned.reason == SKIP_ON_CALL;
        set_hidden(state, node, event->node_planned.reason && !on_call);
        node->status = on_call ? STATUS_SKIPPED : event->node_planned.reason ? STATUS_PASSED : STATUS_PENDING;
        g_hash_table_insert(state->by_id, (void *)node->id, node);
    }
    node->definition = keep_json(state, event->node_planned.definition);
    node->file = keep(state, event->node_planned.file);
    node->line = event->node_planned.line;
    node->is_agent = json_object_get(node->definition, "prompt");
    node->allow_failure = json_flag(node->definition, "allow_failure");
    node->has_checks = json_object_get(node->definition, "verify");
    node->trial = json_count(node->definition, "trial");
    node->is_tally = json_object_get(node->definition, "trials");
    set_owner(state, node, state_node(state, json_text(node->definition, "owner")));
}

static void forget_result_usage(struct node_state *node) {
    node->result_usage = (struct usage){0};
    for (guint i = 0; node->children && i < node->children->len; i++)
        ((struct node_state *)node->children->pdata[i])->result_usage = (struct usage){0};
}

static void reset_node(struct run_state *state, struct node_state *node, const struct event *event) {
    enum reset_kind kind = event->node_reset.kind;
    bool is_reviewer = node->owner && !node->trial; /* which begins afresh for each piece of work */
    if (kind == RESET_AFRESH && !is_reviewer && !node->is_tally &&
        (node->status == STATUS_PASSED || state_has_verdict(node)))
        forget_result_usage(node);
    set_hidden(state, node, false);
    node->status = STATUS_PENDING;
    node->problem = (struct problem){0};
    node->stop_reason = STOP_NOT_YET;
    node->reason = REASON_NONE;
    node->provider_faults = 0;
    node->blocked_by = NULL;
    node->inherits_from = NULL;
    node->subject = event->node_reset.subject;
    node->rerun_reason = keep(state, event->node_reset.why) ?: node->rerun_reason;
    if (kind != RESET_CONTINUE && kind != RESET_VERIFY)
        node->approval = (struct approval){0};
    if (kind == RESET_VERIFY && node->attempt) {
        node->attempt->problem.code = ERROR_ABORTED;
    } else if (kind == RESET_REVISE || kind == RESET_RERUN) {
        node->round++;
        node->revisions += event->node_reset.begins_revision;
        node->findings = keep_json(state, event->node_reset.findings);
        node->sent_back = event->node_reset.findings ? node->attempt : NULL;
    } else if (kind != RESET_CONTINUE) {
        node->attempt = NULL;
        node->duration = 0;
        node->baselined = false;
        node->revisions = 0;
        node->findings = NULL;
        node->sent_back = NULL;
    }
}

static void remove_node(struct run_state *state, struct node_state *node) {
    set_owner(state, node, NULL);
    g_hash_table_remove(state->by_id, node->id);
    g_ptr_array_remove(state->nodes, node);
}

static void finish_node(struct run_state *state, struct node_state *node, const struct event *event) {
    node->status = event->node_finished.status;
    node->problem = keep_problem(state, event->node_finished.problem);
    node->stop_reason = event->node_finished.stop_reason;
    node->reason = event->node_finished.reason;
    node->blocked_by = keep_json(state, event->node_finished.blockers);
    node->skip_note = node->problem.code ? NULL : keep(state, event->node_finished.problem.message);
    node->inherits_from = keep(state, event->node_finished.inherits_from);
    node->finished_seq = event->seq;
    set_hidden(state, node, node->reason == HIDDEN_EXPANDED);
}

static void ask_approval(struct run_state *state, struct node_state *node, const struct event *event) {
    node->status = STATUS_WAITING;
    node->approval = (struct approval){.subject = keep(state, event->approval_asked.subject ?: ""),
                                       .question = keep(state, event->approval_asked.text ?: "")};
}

static bool answer_approval(struct run_state *state, struct node_state *node, const struct event *event) {
    if (!state_awaits_answer(node) ||
        g_strcmp0(node->approval.subject, event->approval_answered.subject) != 0)
        return false;
    node->approval.answer = event->approval_answered.status == STATUS_PASSED ? STATUS_PASSED : STATUS_FAILED;
    node->approval.by = keep(state, event->approval_answered.by ?: "");
    node->approval.comment = keep(state, event->approval_answered.text);
    node->approval.time = event->time;
    return true;
}

static bool change_node(struct run_state *state, struct node_state *node, const struct event *event) {
    if (event->type == EVENT_NODE_PLANNED && event->node)
        plan_node(state, node, event);
    else if (!node)
        return false;
    else if (event->type == EVENT_NODE_RESET)
        reset_node(state, node, event);
    else if (event->type == EVENT_NODE_REMOVED)
        remove_node(state, node);
    else if (event->type == EVENT_ATTEMPT_STARTED)
        apply_attempt_start(state, node, event);
    else if (event->type == EVENT_NODE_FINISHED)
        finish_node(state, node, event);
    else if (event->type == EVENT_APPROVAL_ASKED)
        ask_approval(state, node, event);
    else if (event->type == EVENT_APPROVAL_ANSWERED)
        return answer_approval(state, node, event);
    else if (event->type == EVENT_VERDICT_DIFFERS)
        node->difference = keep(state, event->verdict_differs.text);
    else
        return apply_attempt_event(state, node, event);
    return true;
}

/* Takes a node out of `spenders` or `agents_to_come` before it changes, and puts it back after. */
static void count_claim(struct run_state *state, struct node_state *node, int step) {
    if (!node || node->hidden)
        return;
    const struct attempt_state *attempt = node->attempt;
    if (!attempt || attempt->finished || !attempt->agent || attempt->resumed)
        state->agents_to_come += node->is_agent && node->status <= STATUS_RUNNING ? step : 0;
    else if (step > 0)
        g_ptr_array_add(state->spenders, node);
    else
        g_ptr_array_remove_fast(state->spenders, node);
}

bool apply_node_event(struct run_state *state, const struct event *event) {
    struct node_state *node = state_node(state, event->node);
    count_claim(state, node, -1);
    bool applies = change_node(state, node, event);
    count_claim(state, node && event->type != EVENT_NODE_REMOVED ? node : state_node(state, event->node), 1);
    return applies;
}

void apply_interruption(struct run_state *state, struct node_state *node, const char *why) {
    struct problem problem = {.code = ERROR_ABORTED, .message = why};
    count_claim(state, node, -1);
    if (node->attempt && !node->attempt->finished)
        apply_attempt_end(state, node,
                          &(struct event){.time = state->updated, .attempt_finished.problem = problem});
    if (node->status <= STATUS_RUNNING)
        finish_node(state, node,
                    &(struct event){.node_finished = {.status = STATUS_CANCELLED, .problem = problem}});
    count_claim(state, node, 1);
}
