/* A node's life once it has work to do: its attempts, what follows each, and its last event. */
#include "runner/engine/attempt.h"

#include "runner/engine/recording.h"
#include "verify/next_step.h"
#include "verify/review.h"

enum {
    FIRST_BACKOFF_MILLISECONDS = 500,
    MAX_BACKOFF_MILLISECONDS = 60 * 1000,
};

static void wake_author(struct run *run, const struct node *node) {
    if (node_is_reviewer(node))
        schedule_wake(run->schedule, run_index(run, node->owner));
}

void task_finish(struct run *run, const struct node *node, struct problem problem,
                 enum stop_reason stop_reason) {
    if (problem.code == ERROR_ABORTED && run->timed_out)
        problem = (struct problem){.code = ERROR_TIMEOUT, .message = run->halt_reason};
    enum status unpassed = problem.code == ERROR_ABORTED ? STATUS_CANCELLED : STATUS_FAILED;
    enum status status = problem.code ? unpassed : STATUS_PASSED;
    struct event event = {.type = EVENT_NODE_FINISHED,
                          .node = node->id,
                          .node_finished = {.status = status,
                                            .stop_reason = stop_reason,
                                            .problem = problem,
                                            .duration = run_node_state(run, node)->duration}};
    record(run->recorder, &event);
    caching_drop(run, node);
    bool satisfied = status == STATUS_PASSED || (status == STATUS_FAILED && node->allow_failure);
    enum schedule_outcome unsatisfied =
        status == STATUS_CANCELLED && run->halt_reason ? SCHEDULE_CANCELLED : SCHEDULE_FAILED;
    schedule_finish(run->schedule, run_index(run, node), satisfied ? SCHEDULE_SATISFIED : unsatisfied);
    wake_author(run, node);
    if (!satisfied && run->options->fail_fast && !run->halt_reason) {
        g_autofree char *reason = g_strdup_printf("stopped by --fail-fast, after '%s' failed", node->id);
        run_halt(run, reason, PROCESS_GRACE);
    }
}

/* A replay can go no further than its recording did, and has nothing to wait for. */
static struct next_step decide(const struct run *run, const struct node *node,
                               const struct node_state *state) {
    struct next_step next = next_step_of(node, state);
    const struct recording *recording = run->options->recording;
    if (recording && !next.is_over && !next.awaits_review && state->attempt && state->attempt->index &&
        state->attempt->round == state->round && !recording_next(recording, state))
        return (struct next_step){.is_over = true,
                                  .stop_reason = node->prompt ? STOP_MAX_ATTEMPTS : STOP_NOT_YET};
    next.backoff = recording ? 0 : next.backoff;
    return next;
}

static void finish_as_decided(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    struct problem problem = state->attempt->problem;
    g_autofree char *why = node->expansion && !problem.code ? growth_add_tasks(run, node) : NULL;
    task_finish(run, node, why ? (struct problem){.code = ERROR_VERIFY_FAILED, .message = why} : problem,
                why ? STOP_NO_JUDGEMENT : decide(run, node, state).stop_reason);
}

static void conclude(struct run *run, const struct node *node) {
    if (!revision_request(run, node))
        bisect_failure(run, node, finish_as_decided);
}

struct sleeper {
    struct run *run;
    int task;
};

static gboolean end_sleep(G_GNUC_UNUSED void *sleeper) {
    return G_SOURCE_REMOVE;
}

/* However its timer goes, by firing or by a halt, the task wakes. */
static void wake(void *data) {
    struct sleeper *sleeper = data;
    g_hash_table_remove(sleeper->run->sleepers, GINT_TO_POINTER(sleeper->task));
    schedule_wake(sleeper->run->schedule, sleeper->task);
    g_free(sleeper);
}

/* Doubles each time, less up to half, so that nodes that failed together don't return together. */
static guint backoff_milliseconds(gint64 retry) {
    gint64 ceiling =
        MIN((gint64)FIRST_BACKOFF_MILLISECONDS << CLAMP(retry - 1, 0, 20), MAX_BACKOFF_MILLISECONDS);
    return (guint)((double)ceiling * g_random_double_range(0.5, 1));
}

static void after_attempt(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    struct next_step next = decide(run, node, state);
    if (next.is_over || state->attempt->problem.code == ERROR_ABORTED) {
        conclude(run, node);
        return;
    }
    struct sleeper *sleeper = g_memdup2(&(struct sleeper){run, run_index(run, node)}, sizeof *sleeper);
    schedule_pause(run->schedule, sleeper->task);
    if (node->prompt && run->agents_unmetered)
        schedule_unmeter(run->schedule, sleeper->task);
    if (run->halt_reason || !next.backoff) {
        wake(sleeper);
        return;
    }
    guint timer =
        g_timeout_add_full(G_PRIORITY_DEFAULT, backoff_milliseconds(next.backoff), end_sleep, sleeper, wake);
    g_hash_table_insert(run->sleepers, GINT_TO_POINTER(sleeper->task), GUINT_TO_POINTER(timer));
}

static void replay_attempt(struct run *run, const struct node *node, enum attempt_kind kind) {
    const struct recording *recording = run->options->recording;
    const struct node_state *then = state_node(recording_state(recording), node->id);
    struct post post = {.recorded = recording_next(recording, run_node_state(run, node))};
    if (post.recorded) {
        attempt_start(run, node, kind, &post, after_attempt);
    } else if (then && then->attempt && then->attempt->passed_at_baseline) {
        task_finish(run, node,
                    (struct problem){.code = ERROR_VERIFY_FAILED,
                                     .message = "its checks no longer pass without any work"},
                    STOP_NOT_YET);
    } else if (then && then->problem.code &&
               (!then->attempt || then->attempt->index || then->status == STATUS_CANCELLED)) {
        task_finish(run, node, then->problem, then->stop_reason);
    } else {
        task_pass_over(run, node, SKIP_UNRECORDED, "the archive holds no such work", NULL);
        wake_author(run, node);
    }
}

static void begin_attempt(struct run *run, const struct node *node, enum attempt_kind kind) {
    if (run->options->recording && kind != ATTEMPT_BASELINE) {
        replay_attempt(run, node, kind);
        return;
    }
    const struct lookup *lookup = node->inputs.items ? caching_lookup_of(run, node) : NULL;
    if (run->outbox && node_may_be_cached(node) && !kind && !lookup && !run->halt_reason) {
        caching_look_up(run, node);
        return;
    }
    kind = !kind && lookup && lookup->hit ? ATTEMPT_CACHE : kind;
    struct post post = {0};
    struct staffing_refusal refusal = {0};
    bool needs_agent = node->prompt && kind != ATTEMPT_BASELINE && kind != ATTEMPT_CACHE;
    bool is_repair = kind == ATTEMPT_REPAIR;
    enum staffing_answer answer =
        needs_agent ? staffing_request(run->staffing, node, is_repair, &post, &refusal) : STAFFING_POSTED;
    g_autofree char *message = refusal.message;
    if (answer == STAFFING_POSTED)
        attempt_start(run, node, kind, &post, after_attempt);
    else if (answer == STAFFING_REFUSED)
        task_finish(run, node, (struct problem){refusal.code, message, refusal.cause},
                    refusal.cause ? STOP_NOT_YET : STOP_BUDGET);
}

static void go_on(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    struct next_step next = decide(run, node, state);
    for (; next.awaits_review; next = decide(run, node, state)) {
        struct problem problem;
        enum review_step step = review_advance(run, node, review_due(node, state->attempt), &problem);
        if (step == REVIEW_TURNED_AWAY)
            task_finish(run, node, problem,
                        problem.code == ERROR_BUDGET_EXCEEDED ? STOP_BUDGET : STOP_NOT_YET);
        if (step != REVIEW_RECORDED)
            return;
    }
    if (attempt_can_resume(run, node))
        attempt_resume(run, node, after_attempt);
    else if (next.is_over)
        conclude(run, node);
    else
        begin_attempt(run, node, next.kind);
}

void task_start(struct run *run, const struct node *node) {
    /* Nothing is built on a result that a crash could still lose. */
    bool unsaved = false;
    for (int i = 0; i < node->n_needs; i++)
        unsaved |=
            run_node_state(run, &run->plan->nodes[node->needs[i]])->finished_seq > run->recorder->committed;
    GError *error = NULL;
    if (unsaved && !recorder_commit(run->recorder, &error))
        run_fault(run, error);

    if (node_is_reviewer(node) || task_admit(run, node))
        go_on(run, node);
}

void task_revoke(struct run *run, const char *id, const char *source, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *message = g_utf8_make_valid(raw, -1);
    va_end(arguments);
    run->had_conflict = true;
    caching_withhold(run, plan_find(run->plan, id));
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = id,
                                          .node_finished = {.inherits_from = source,
                                                            .status = STATUS_FAILED,
                                                            .problem.code = ERROR_CONFLICT,
                                                            .problem.message = message}});
}

void task_cancel(struct run *run, const struct node *node) {
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .node_finished = {.status = STATUS_CANCELLED,
                                                            .problem.code = ERROR_ABORTED,
                                                            .problem.message = run->halt_reason}});
    wake_author(run, node);
}
