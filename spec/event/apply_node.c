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
        bool on_call = g_strcmp0(event->reason, SKIP_ON_CALL) == 0;
        set_hidden(state, node, event->reason && !on_call);
        node->status = on_call ? STATUS_SKIPPED : event->reason ? STATUS_PASSED : STATUS_PENDING;
        g_hash_table_insert(state->by_id, (void *)node->id, node);
    }
    node->definition = keep_json(state, event->data);
    node->file = keep(state, event->name);
    node->line = event->number;
    node->is_agent = json_object_get(event->data, "prompt");
    node->allow_failure = json_flag(event->data, "allow_failure");
    node->has_checks = json_object_get(event->data, "verify");
    node->trial = json_count(event->data, "trial");
    node->is_tally = json_object_get(event->data, "trials");
    set_owner(state, node, state_node(state, json_text(event->data, "owner")));
}

static void forget_result_usage(struct node_state *node) {
    node->result_usage = (struct usage){0};
    for (guint i = 0; node->children && i < node->children->len; i++)
        ((struct node_state *)node->children->pdata[i])->result_usage = (struct usage){0};
}

static void reset_node(struct run_state *state, struct node_state *node, const struct event *event) {
    bool is_reviewer = node->owner && !node->trial; /* which begins afresh for each piece of work */
    if (g_strcmp0(event->kind, RESET_AFRESH) == 0 && !is_reviewer && !node->is_tally &&
        (node->status == STATUS_PASSED || state_has_verdict(node)))
        forget_result_usage(node);
    set_hidden(state, node, false);
    node->status = STATUS_PENDING;
    node->problem = (struct problem){0};
    node->stop_reason = STOP_NOT_YET;
    node->reason = NULL;
    node->provider_faults = 0;
    node->blocked_by = NULL;
    node->inherits_from = NULL;
    node->subject = event->number;
    node->rerun_reason = keep(state, event->text) ?: node->rerun_reason;
    if (g_strcmp0(event->kind, RESET_VERIFY) == 0 && node->attempt) {
        node->attempt->problem.code = ERROR_ABORTED;
    } else if (g_strcmp0(event->kind, RESET_REVISE) == 0 || g_strcmp0(event->kind, RESET_RERUN) == 0) {
        node->round++;
        node->revisions += g_strcmp0(event->reason, RESET_FOR_REVISION) == 0;
        node->findings = keep_json(state, event->data);
        node->sent_back = event->data ? node->attempt : NULL;
    } else if (g_strcmp0(event->kind, RESET_CONTINUE) != 0) {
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
    node->status = word_of(status_names, event->status);
    node->problem = problem_of(state, event);
    node->stop_reason = word_of(stop_names, event->stop_reason);
    node->reason = keep(state, event->reason);
    node->blocked_by = keep_json(state, event->data);
    node->skip_note = event->code ? NULL : keep(state, event->text);
    node->inherits_from = keep(state, event->id);
    node->finished_seq = event->seq;
    set_hidden(state, node, g_strcmp0(event->reason, HIDDEN_EXPANDED) == 0);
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
    else if (event->type == EVENT_VERDICT_DIFFERS)
        node->difference = keep(state, event->text);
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

void apply_interruption(struct run_state *state, struct node_state *node, const struct event *ending) {
    count_claim(state, node, -1);
    if (node->attempt && !node->attempt->finished)
        apply_attempt_end(state, node, ending);
    if (node->status <= STATUS_RUNNING)
        finish_node(state, node, ending);
    count_claim(state, node, 1);
}
