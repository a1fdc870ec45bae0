/* Folds the events of one attempt. */
#include "spec/event/apply.h"

#include <string.h>

static void resume_attempt(struct node_state *node, const struct event *event) {
    node->status = STATUS_RUNNING;
    node->attempt->started = event->time;
    node->attempt->finished = 0;
    node->attempt->problem = (struct problem){0};
    node->attempt->checks = NULL;
    node->attempt->resumed = true;
}

void apply_attempt_start(struct run_state *state, struct node_state *node, const struct event *event) {
    struct attempt_state *attempt = ARENA_NEW(state->arena, struct attempt_state, 1);
    *attempt =
        (struct attempt_state){.previous = state_last_whole_attempt(node),
                               .earlier = node->newest,
                               .kind = keep(state, event->kind),
                               .index = event->attempt,
                               .number = event->number,
                               .round = node->round,
                               .revises = node->sent_back,
                               .findings = node->findings,
                               .agent = keep(state, event->agent),
                               .start_seq = event->seq,
                               .started = event->time,
                               .first_started = event->time,
                               .model = keep(state, event->model),
                               .effort = keep(state, event->effort),
                               .note = keep(state, event->text),
                               .inputs = keep(state, event->digest),
                               .cache_key = keep(state, event->id),
                               .reserved = budget_decode(event->data),
                               .baseline = node->baselined && node->attempt ? node->attempt->baseline : NULL,
                               .usage.unpriced = event->agent};
    if (event->agent) {
        attempt->trace = trace_new(state->arena, KEPT_OF_A_STEP);
        attempt->trace->task = json_text(node->definition, "prompt") ?: "";
    }
    const struct attempt_state *replaced = node->attempt;
    if (replaced && replaced->problem.cause && !node->trial) /* a trial gets no head start */
        attempt->unfinished = replaced->change ?: replaced->unfinished;
    node->attempt = node->newest = attempt;
    node->n_started = MAX(node->n_started, event->attempt);
    node->status = STATUS_RUNNING;
}

static void add_usage(struct run_state *state, struct node_state *node, const struct event *event) {
    struct attempt_state *attempt = node->attempt;
    struct usage part = {.input_tokens = CLAMP(event->input_tokens, 0, MAX_TOKENS),
                         .output_tokens = CLAMP(event->output_tokens, 0, MAX_TOKENS),
                         .cost = MAX(event->cost, 0)};
    usage_add(&attempt->usage, part);
    usage_add(&node->usage, part);
    usage_add(&node->result_usage, part);
    usage_add(&state->usage, part);
    /* A cost covers the tokens before it, as some agents give one only at the end, but not those after. */
    attempt->usage.unpriced =
        !event->priced && (attempt->usage.unpriced || event->input_tokens || event->output_tokens);
    attempt->metered = true;
}

static void add_violation(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    struct violation **end = &attempt->violations;
    while (*end)
        end = &(*end)->next;
    *end = ARENA_NEW(state->arena, struct violation, 1);
    **end = (struct violation){.seq = event->seq,
                               .clause = keep(state, event->clause ?: ""),
                               .message = keep(state, event->text ?: ""),
                               .causes = keep_json(state, event->data)};
}

static void add_check(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    struct check_result **end = &attempt->checks;
    if (g_strcmp0(event->reason, OCCASION_BASELINE) == 0)
        end = &attempt->baseline;
    else if (g_strcmp0(event->reason, OCCASION_RECHECK) == 0 && event->clause)
        end = &attempt->rechecks;
    else if (event->reason)
        return;
    while (*end)
        end = &(*end)->next;
    *end = ARENA_NEW(state->arena, struct check_result, 1);
    **end = (struct check_result){.seq = event->seq,
                                  .name = keep(state, event->name ?: ""),
                                  .kind = keep(state, event->kind ?: ""),
                                  .clause = keep(state, event->clause),
                                  .message = keep(state, event->text ?: ""),
                                  .output = keep(state, event->output ?: ""),
                                  .digest = keep(state, event->digest ?: ""),
                                  .number = event->number};
    if (event->code) /* a review comes after the attempt's end */
        attempt->problem =
            (struct problem){word_of(error_names, event->code),
                             arena_take(state->arena, g_strdup_printf("the check `%s` failed: %s",
                                                                      (*end)->name, (*end)->message)),
                             PROVIDER_NONE};
}

static bool gave_approval(const struct node_state *node) {
    const struct check_result *check =
        node->status == STATUS_PASSED && node->attempt ? node->attempt->checks : NULL;
    while (check && !g_str_equal(check->kind, CHECK_KIND_VERDICT))
        check = check->next;
    return check;
}

static void note_bisection(struct run_state *state, struct attempt_state *attempt,
                           const struct event *event) {
    const struct node_state *culprit = state_node(state, event->id);
    const struct change *fault = culprit && culprit->attempt ? culprit->attempt->change : NULL;
    for (guint i = 0; fault && i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (gave_approval(node) && node->attempt->change && change_builds_on(node->attempt->change, fault))
            node->attempt->refuted_seq = event->seq;
    }
    for (struct check_result *check = attempt->checks; check; check = check->next) {
        if (check->number == event->number) {
            check->probes = (gint64)json_array_size(event->data);
            check->broken_by = keep(state, event->id);
            check->made_worse = event->error;
        }
    }
}

static void add_change(struct run_state *state, struct node_state *node, const struct event *event) {
    struct change *change = node->attempt->change = ARENA_NEW(state->arena, struct change, 1);
    *change = (struct change){.seq = event->seq,
                              .node = node->id,
                              .backend = keep(state, event->kind),
                              .edits = edits_decode(state->arena, json_object_get(event->data, "files")),
                              .dropped = keep_json(state, json_object_get(event->data, "dropped")),
                              .dropped_in = keep(state, json_text(event->data, "dropped_in")),
                              .builds_on = keep_json(state, json_object_get(event->data, "builds_on"))};
    g_ptr_array_add(state->changes, change);
    if (!node->owner)
        g_ptr_array_add(state->landable, change);
}

static void finish_work(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    const char *output = event->output ?: "";
    attempt->work_seq = event->seq;
    attempt->output = state->fetch && strlen(output) > MAX_KEPT_OUTPUT_SIZE ? NULL : keep(state, output);
    int steps = attempt->trace ? trace_length(attempt->trace) : -1;
    if (!steps && *output) /* an agent that prints only its answer */
        trace_add(
            attempt->trace,
            (struct step){.at = event->seq, .kind = STEP_ANSWER, .agent = attempt->agent, .text = output});
    attempt->errors = keep(state, event->errors ?: "");
    attempt->silent = !output[strspn(output, " \t\r\n")];
    attempt->cut = event->cut;
    attempt->result = keep(state, event->digest);
    attempt->masked = event->masked;
    attempt->worked = !event->code;
    attempt->ending = keep(state, event->reason);
    attempt->exit = event->exit;
    attempt->signal = event->signal;
    attempt->problem = problem_of(state, event);
}

static void charge(struct run_state *state, const struct attempt_state *attempt, bool called) {
    const struct usage *usage = &attempt->usage;
    gint64 tokens = usage->input_tokens + usage->output_tokens;
    state->charged.cost += usage->unpriced ? MAX(usage->cost, attempt->reserved.cost) : usage->cost;
    state->charged.tokens =
        MIN(state->charged.tokens + (called && !attempt->metered ? attempt->reserved.tokens : tokens),
            MAX_TOKENS);
}

/* A few runaways among trials that fit their shares say nothing of what a trial needs. */
static void learn_trial_need(struct run_state *state, const struct node_state *trial) {
    const struct attempt_state *attempt = trial->attempt;
    const struct usage *usage = &attempt->usage;
    if (!attempt->agent || attempt->problem.cause || attempt->problem.code == ERROR_ABORTED)
        return;
    bool cut =
        attempt->problem.code == ERROR_BUDGET_EXCEEDED && !json_object_get(trial->definition, "budget");
    state->trials_cut += cut ? 1 : -1;
    if (!cut || state->trials_cut <= 0)
        return;
    state->trial_need.cost = MAX(state->trial_need.cost, usage->cost);
    state->trial_need.tokens = MAX(state->trial_need.tokens, usage->input_tokens + usage->output_tokens);
}

void apply_attempt_end(struct run_state *state, struct node_state *node, const struct event *event) {
    node->attempt->finished = event->time;
    node->attempt->passed_at_baseline = g_strcmp0(event->reason, OCCASION_BASELINE) == 0;
    node->attempt->problem = problem_of(state, event);
    struct attempt_state *attempt = node->attempt;
    if (node->trial)
        learn_trial_need(state, node);
    /* Nothing was spent by one that ended in order with no work behind it, or that its provider turned away.
     */
    bool called = (attempt->work_seq || !event->seq) &&
                  !(attempt->problem.cause && !attempt->metered && !attempt->n_calls);
    attempt->usage.unpriced &= called;
    if (!attempt->resumed)
        charge(state, attempt, called);
    node->baselined |= !attempt->index && !attempt->problem.code;
    node->provider_faults = attempt->problem.cause ? node->provider_faults + 1 : 0;
    node->duration += event->time - node->attempt->started;
    node->usage.unpriced |= node->attempt->usage.unpriced;
    node->result_usage.unpriced |= node->attempt->usage.unpriced;
    state->usage.unpriced |= node->attempt->usage.unpriced;
}

bool apply_attempt_event(struct run_state *state, struct node_state *node, const struct event *event) {
    struct attempt_state *attempt = node->attempt;
    if (!attempt || attempt->index != event->attempt)
        return false;
    switch (event->type) {
    case EVENT_ATTEMPT_WAITING:
        break;
    case EVENT_ATTEMPT_RESUMED:
        resume_attempt(node, event);
        break;
    case EVENT_USAGE:
        add_usage(state, node, event);
        break;
    case EVENT_VIOLATION:
        add_violation(state, attempt, event);
        break;
    case EVENT_CHANGED:
        add_change(state, node, event);
        break;
    case EVENT_WORK_FINISHED:
        finish_work(state, attempt, event);
        break;
    case EVENT_CHECK_FINISHED:
        add_check(state, attempt, event);
        break;
    case EVENT_BISECTED:
        note_bisection(state, attempt, event);
        break;
    case EVENT_VERSION:
        if (g_strcmp0(event->kind, "model") == 0)
            attempt->answering_model = keep(state, event->text);
        else
            attempt->program = keep(state, event->text);
        break;
    case EVENT_BRIEFED:
        attempt->reviewed = keep_json(state, event->data);
        break;
    case EVENT_JUDGED:
        attempt->opinion = keep_json(state, event->data);
        break;
    case EVENT_ATTEMPT_FINISHED:
        apply_attempt_end(state, node, event);
        break;
    default:
        attempt->n_calls += event->type == EVENT_TOOL_CALL;
        if (attempt->trace)
            trace_add_event(attempt->trace, event, attempt->agent);
    }
    return true;
}
