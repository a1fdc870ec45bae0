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
                               .kind = event->attempt_started.kind,
                               .index = event->attempt,
                               .number = event->attempt_started.number,
                               .round = node->round,
                               .revises = node->sent_back,
                               .findings = node->findings,
                               .agent = keep(state, event->attempt_started.agent),
                               .start_seq = event->seq,
                               .started = event->time,
                               .first_started = event->time,
                               .model = keep(state, event->attempt_started.model),
                               .effort = keep(state, event->attempt_started.effort),
                               .note = keep(state, event->attempt_started.note),
                               .inputs = keep(state, event->attempt_started.inputs),
                               .cache_key = keep(state, event->attempt_started.cache_key),
                               .reserved = budget_decode(event->attempt_started.reserved),
                               .baseline = node->baselined && node->attempt ? node->attempt->baseline : NULL,
                               .usage.unpriced = event->attempt_started.agent};
    if (event->attempt_started.agent) {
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
    struct usage part = {.input_tokens = CLAMP(event->usage.input_tokens, 0, MAX_TOKENS),
                         .output_tokens = CLAMP(event->usage.output_tokens, 0, MAX_TOKENS),
                         .cost = MAX(event->usage.cost.amount, 0)};
    usage_add(&attempt->usage, part);
    usage_add(&node->usage, part);
    usage_add(&node->result_usage, part);
    usage_add(&state->usage, part);
    /* A cost covers the tokens before it, as some agents give one only at the end, but not those after. */
    attempt->usage.unpriced =
        !event->usage.cost.known &&
        (attempt->usage.unpriced || event->usage.input_tokens || event->usage.output_tokens);
    attempt->metered = true;
}

static void add_violation(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    struct violation **end = &attempt->violations;
    while (*end)
        end = &(*end)->next;
    *end = ARENA_NEW(state->arena, struct violation, 1);
    **end = (struct violation){.seq = event->seq,
                               .clause = keep(state, event->violation.clause ?: ""),
                               .message = keep(state, event->violation.message ?: ""),
                               .causes = keep_json(state, event->violation.causes)};
}

static void note_recheck(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    attempt->was_rechecked = true;
    attempt->was_broken |= event->check_finished.clause != NULL;
    for (struct check_result *own = attempt->checks; own; own = own->next) {
        if (own->number != event->check_finished.number)
            continue;
        own->flaky |= event->check_finished.flaky;
        own->note = own->note ?: keep(state, event->check_finished.note);
    }
}

static bool hides_files(const struct node_state *node) {
    return node && (json_object_get(node->definition, "hidden") ||
                    json_object_get(node->definition, "hidden_outside"));
}

static void add_check(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    struct check_result **end = &attempt->checks;
    const struct node_state *owner = state_node(state, event->check_finished.owner);
    if (owner && owner->attempt)
        owner->attempt->was_broken = true;
    if (event->check_finished.occasion == OCCASION_RECHECK)
        note_recheck(state, attempt, event);
    if (event->check_finished.occasion == OCCASION_BASELINE)
        end = &attempt->baseline;
    else if (event->check_finished.occasion == OCCASION_RECHECK && event->check_finished.clause)
        end = &attempt->rechecks;
    else if (event->check_finished.occasion != OCCASION_VERIFY)
        return;
    while (*end)
        end = &(*end)->next;
    *end = ARENA_NEW(state->arena, struct check_result, 1);
    **end =
        (struct check_result){.seq = event->seq,
                              .name = keep(state, event->check_finished.name ?: ""),
                              .kind = keep(state, event->check_finished.kind ?: ""),
                              .clause = keep(state, event->check_finished.clause),
                              .message = keep(state, event->check_finished.message ?: ""),
                              .output = keep(state, event->check_finished.output ?: ""),
                              .digest = keep(state, event->check_finished.digest ?: ""),
                              .tests = keep_json(state, event->check_finished.tests),
                              .files = keep_json(state, event->check_finished.files),
                              .note = keep(state, event->check_finished.note),
                              .owner = keep(state, event->check_finished.owner),
                              .is_conflict = event->check_finished.code == ERROR_CONFLICT,
                              .against = event->check_finished.against,
                              .is_hidden = hides_files(owner) || hides_files(state_node(state, event->node)),
                              .flaky = event->check_finished.flaky,
                              .inherited = event->check_finished.inherited,
                              .number = event->check_finished.number};
    /* A review, a conflict, or a check of another node's, may come after the attempt's end. */
    if (event->check_finished.code)
        attempt->problem = (struct problem){
            .code = event->check_finished.code,
            .message = g_str_equal((*end)->kind, CHECK_KIND_MERGE)
                           ? (*end)->message
                           : arena_take(state->arena, g_strdup_printf("the check `%s` failed: %s",
                                                                      (*end)->name, (*end)->message))};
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
    const struct node_state *culprit = state_node(state, event->bisected.culprit);
    const struct change *fault = culprit && culprit->attempt ? culprit->attempt->change : NULL;
    for (guint i = 0; fault && i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (gave_approval(node) && node->attempt->change && change_builds_on(node->attempt->change, fault))
            node->attempt->refuted_seq = event->seq;
    }
    for (struct check_result *check = attempt->checks; check; check = check->next) {
        if (check->number == event->bisected.check) {
            check->probes = (gint64)json_array_size(event->bisected.probes);
            check->broken_by = keep(state, event->bisected.culprit);
            check->made_worse = event->bisected.made_worse;
        }
    }
}

static void add_change(struct run_state *state, struct node_state *node, const struct event *event) {
    const json_t *data = event->changed.data;
    struct change *change = node->attempt->change = ARENA_NEW(state->arena, struct change, 1);
    *change = (struct change){.seq = event->seq,
                              .node = node->id,
                              .backend = keep(state, event->changed.backend),
                              .edits = edits_decode(state->arena, json_object_get(data, "files")),
                              .dropped = keep_json(state, json_object_get(data, "dropped")),
                              .dropped_in = keep(state, json_text(data, "dropped_in")),
                              .builds_on = keep_json(state, json_object_get(data, "builds_on"))};
    change->merged = change->edits;
    g_ptr_array_add(state->changes, change);
    if (!node->owner)
        g_ptr_array_add(state->landable, change);
}

static void finish_work(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    const char *output = event->work_finished.output ?: "";
    attempt->work_seq = event->seq;
    attempt->output = state->fetch && strlen(output) > MAX_KEPT_OUTPUT_SIZE ? NULL : keep(state, output);
    int steps = attempt->trace ? trace_length(attempt->trace) : -1;
    if (!steps && *output) /* an agent that prints only its answer */
        trace_add(
            attempt->trace,
            (struct step){.at = event->seq, .kind = STEP_ANSWER, .agent = attempt->agent, .text = output});
    attempt->errors = keep(state, event->work_finished.errors ?: "");
    attempt->silent = !output[strspn(output, " \t\r\n")];
    attempt->cut = event->work_finished.cut;
    attempt->result_digest = keep(state, event->work_finished.digest);
    attempt->masked = event->work_finished.masked;
    attempt->worked = !event->work_finished.problem.code;
    attempt->ending = event->work_finished.ending;
    attempt->exit = event->work_finished.exit;
    attempt->signal = event->work_finished.signal;
    attempt->problem = keep_problem(state, event->work_finished.problem);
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
    node->attempt->passed_at_baseline = event->attempt_finished.passed_at_baseline;
    node->attempt->problem = keep_problem(state, event->attempt_finished.problem);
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
    case EVENT_BRANCH_MADE:
        if (!attempt->change)
            return false;
        attempt->change->branch = keep(state, event->branch_made.branch);
        attempt->change->commit = keep(state, event->branch_made.commit);
        node->delivered = attempt->change;
        break;
    case EVENT_BISECTED:
        note_bisection(state, attempt, event);
        break;
    case EVENT_VERSION:
        if (event->version.kind == VERSION_OF_MODEL)
            attempt->answering_model = keep(state, event->version.text);
        else
            attempt->program = keep(state, event->version.text);
        break;
    case EVENT_BRIEFED:
        attempt->reviewed = keep_json(state, event->briefed.changes);
        break;
    case EVENT_JUDGED:
        attempt->opinion = keep_json(state, event->judged.opinion);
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
