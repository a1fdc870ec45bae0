#include "spec/trace/state.h"

#include "spec/text/text.h"

#include <string.h>

struct run_state *state_new(void) {
    struct arena *arena = arena_new();
    struct run_state *state = ARENA_NEW(arena, struct run_state, 1);
    GDestroyNotify free_table = (GDestroyNotify)g_hash_table_unref;
    state->arena = arena;
    GPtrArray **lists[] = {&state->nodes, &state->changes, &state->landable, &state->spenders};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    state->kept =
        arena_adopt(arena, g_array_new(false, false, sizeof(struct edit)), (GDestroyNotify)g_array_unref);
    state->by_id = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    state->times =
        arena_adopt(arena, g_array_new(false, false, sizeof(gint64)), (GDestroyNotify)g_array_unref);
    state->standings = arena_adopt(arena, json_object(), json_release);
    return state;
}

void state_free(struct run_state *state) {
    arena_free(state->arena);
}

static const char *keep(struct run_state *state, const char *text) {
    return arena_string(state->arena, text);
}

static const json_t *keep_json(struct run_state *state, json_t *value) {
    return arena_adopt(state->arena, json_incref(value), json_release);
}

static int word_of(const char *const *names, const char *name) {
    int index = text_index(names, name);
    return MAX(index, 0);
}

static struct problem problem_of(struct run_state *state, const struct event *event) {
    enum error_code code = word_of(error_names, event->code);
    return (struct problem){code, code ? keep(state, event->text ?: "") : NULL,
                            word_of(provider_fault_names, event->cause)};
}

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

static void resume_attempt(struct node_state *node, const struct event *event) {
    node->status = STATUS_RUNNING;
    node->attempt->started = event->time;
    node->attempt->finished = 0;
    node->attempt->problem = (struct problem){0};
    node->attempt->checks = NULL;
    node->attempt->resumed = true;
}

static void start_attempt(struct run_state *state, struct node_state *node, const struct event *event) {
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

static void add_usage(struct usage *usage, const struct event *event) {
    usage->input_tokens = MIN(usage->input_tokens + CLAMP(event->input_tokens, 0, MOST_TOKENS), MOST_TOKENS);
    usage->output_tokens =
        MIN(usage->output_tokens + CLAMP(event->output_tokens, 0, MOST_TOKENS), MOST_TOKENS);
    usage->cost += MAX(event->cost, 0);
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

static void keep_files(struct run_state *state, const struct event *event) {
    struct edits files = edits_decode(state->arena, event->data);
    g_array_append_vals(state->kept, files.items, (guint)files.count);
}

static void add_change(struct run_state *state, struct node_state *node, const struct event *event) {
    struct change *change = node->attempt->change = ARENA_NEW(state->arena, struct change, 1);
    *change = (struct change){.seq = event->seq,
                              .node = node->id,
                              .workspace = keep(state, event->kind),
                              .edits = edits_decode(state->arena, json_object_get(event->data, "files")),
                              .dropped = keep_json(state, json_object_get(event->data, "dropped")),
                              .builds_on = keep_json(state, json_object_get(event->data, "builds_on"))};
    g_ptr_array_add(state->changes, change);
    if (!node->owner)
        g_ptr_array_add(state->landable, change);
}

static void settle_changes(struct run_state *state, const struct event *event) {
    for (size_t i = 0; i < json_array_size(event->data); i++) {
        struct change *change = state_change(state, json_integer_value(json_array_get(event->data, i)));
        if (change) {
            change->fate = word_of(change_fate_names, event->status);
            change->landed_seq = event->seq;
        }
    }
}

static void finish_work(struct run_state *state, struct attempt_state *attempt, const struct event *event) {
    const char *output = event->output ?: "";
    attempt->work_seq = event->seq;
    attempt->output = state->fetch && strlen(output) > LONGEST_KEPT_OUTPUT ? NULL : keep(state, output);
    int steps = attempt->trace ? trace_length(attempt->trace) : -1;
    if (!steps && *output) /* an agent that prints only its answer */
        trace_add(
            attempt->trace,
            (struct step){.at = event->seq, .kind = STEP_ANSWER, .agent = attempt->agent, .text = output});
    attempt->errors = keep(state, event->errors ?: "");
    attempt->silent = !output[strspn(output, " \t\r\n")];
    attempt->cut = event->cut;
    attempt->product = keep(state, event->digest);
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
            MOST_TOKENS);
}

static void finish_attempt(struct run_state *state, struct node_state *node, const struct event *event) {
    node->attempt->finished = event->time;
    node->attempt->passed_at_baseline = g_strcmp0(event->reason, OCCASION_BASELINE) == 0;
    node->attempt->problem = problem_of(state, event);
    struct attempt_state *attempt = node->attempt;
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

static bool apply_to_attempt(struct run_state *state, struct node_state *node, const struct event *event) {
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
        add_usage(&attempt->usage, event);
        add_usage(&node->usage, event);
        add_usage(&node->result_usage, event);
        add_usage(&state->usage, event);
        /* A cost covers the tokens before it, as some agents give one only at the end, but not those after.
         */
        attempt->usage.unpriced =
            !event->priced && (attempt->usage.unpriced || event->input_tokens || event->output_tokens);
        attempt->metered = true;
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
        finish_attempt(state, node, event);
        break;
    default:
        attempt->n_calls += event->type == EVENT_TOOL_CALL;
        if (attempt->trace)
            trace_add_event(attempt->trace, event, attempt->agent);
    }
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
        start_attempt(state, node, event);
    else if (event->type == EVENT_NODE_FINISHED)
        finish_node(state, node, event);
    else if (event->type == EVENT_VERDICT_DIFFERS)
        node->difference = keep(state, event->text);
    else
        return apply_to_attempt(state, node, event);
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

static bool apply_to_node(struct run_state *state, const struct event *event) {
    struct node_state *node = state_node(state, event->node);
    count_claim(state, node, -1);
    bool applies = change_node(state, node, event);
    count_claim(state, node && event->type != EVENT_NODE_REMOVED ? node : state_node(state, event->node), 1);
    return applies;
}

void state_interrupt(struct run_state *state) {
    if (state->status != STATUS_RUNNING)
        return;
    const struct event ending = {.time = state->updated,
                                 .status = status_names[STATUS_CANCELLED],
                                 .code = error_names[ERROR_ABORTED],
                                 .text = "interrupted: fleetrun was killed, or its machine went down"};
    for (guint i = 0; i < state->nodes->len; i++) {
        struct node_state *node = state->nodes->pdata[i];
        count_claim(state, node, -1);
        if (node->attempt && !node->attempt->finished)
            finish_attempt(state, node, &ending);
        if (node->status <= STATUS_RUNNING)
            finish_node(state, node, &ending);
        count_claim(state, node, 1);
    }
    state->status = STATUS_CANCELLED;
    state->reason = ending.text;
}

static void set_standing(struct run_state *state, const char *agent, const char *status, gint64 slots) {
    json_object_set_new(state->standings, agent,
                        json_pack("{ss? sI}", "status", status, "slots", (json_int_t)slots));
}

static void begin_session(struct run_state *state, const struct event *event) {
    state_interrupt(state);
    state->id = state->id ?: keep(state, event->id ?: "");
    state->name = keep(state, event->name ?: "");
    state->request = keep_json(state, event->data);
    state->started = state->started ?: event->time;
    state->updated = event->time;
    json_object_clear(state->standings);
    const char *agent;
    json_t *slots;
    json_object_foreach(json_object_get(event->data, "slots"), agent, slots) {
        set_standing(state, agent, STANDING_READY, json_integer_value(slots));
    }
    /* Only a landing is for good. */
    for (guint i = 0; i < state->changes->len; i++) {
        struct change *change = state->changes->pdata[i];
        change->fate = change->fate == CHANGE_LANDED ? CHANGE_LANDED : CHANGE_PENDING;
    }
    state->status = STATUS_RUNNING;
    state->reason = NULL;
}

bool state_apply(struct run_state *state, const struct event *event) {
    if (event->seq != state->seq + 1 || (event->type == EVENT_RUN_STARTED) != (state->seq == 0) ||
        event->time < 0)
        return false;
    bool was_running = state->status == STATUS_RUNNING;
    if (event->type == EVENT_RUN_STARTED || event->type == EVENT_RUN_RESUMED) {
        begin_session(state, event);
    } else if (event->type == EVENT_RUN_FINISHED) {
        state->status = word_of(status_names, event->status);
        state->reason = keep(state, event->text);
    } else if (event->type == EVENT_CHANGES_SETTLED) {
        settle_changes(state, event);
    } else if (event->type == EVENT_FILES_KEPT) {
        keep_files(state, event);
    } else if (event->type == EVENT_AGENT_STANDING) {
        set_standing(state, event->agent, event->status, event->number);
    } else if (!apply_to_node(state, event)) {
        return false;
    }
    state->seq = event->seq;
    g_array_append_val(state->times, event->time);
    /* What is added to a run after its end takes none of its time. */
    if (was_running)
        state->duration += event->time - state->updated;
    state->updated = event->time;
    return true;
}

gint64 state_time(const struct run_state *state, gint64 seq) {
    return seq > 0 && seq <= state->times->len ? g_array_index(state->times, gint64, seq - 1) : 0;
}

bool state_apply_line(struct run_state *state, const char *line, size_t size) {
    struct event event;
    g_autoptr(json_t) object = event_parse(line, size, &event);
    return object && state_apply(state, &event);
}
