/* A node's life: its attempts, the decision after each, and its last event. Every decision is made from the
 * run's state alone, so a resumed node goes on exactly as it would have. */
#include "runner/engine/attempt.h"

#include "runner/engine/ledger.h"
#include "runner/engine/recording.h"
#include "spec/text/text.h"
#include "spec/trace/trials.h"
#include "verify/repair.h"
#include "verify/review.h"

#include <math.h>

enum {
    MOST_BLOCKERS_NAMED = 100,
    FIRST_BACKOFF_MILLISECONDS = 500,
    LONGEST_BACKOFF_MILLISECONDS = 60 * 1000,
    PROVIDER_RETRIES = 4, /* or the node's `retries`, if that is more */
};

static void wake_author(struct run *run, const struct node *node) {
    if (node_is_reviewer(node))
        schedule_wake(run->schedule, run_index(run, node->owner));
}

static void finish(struct run *run, const struct node *node, struct problem problem,
                   enum stop_reason stop_reason) {
    if (problem.code == ERROR_ABORTED && run->timed_out)
        problem = (struct problem){.code = ERROR_TIMEOUT, .message = run->halt_reason};
    enum status unpassed = problem.code == ERROR_ABORTED ? STATUS_CANCELLED : STATUS_FAILED;
    enum status status = problem.code ? unpassed : STATUS_PASSED;
    struct event event = {.type = EVENT_NODE_FINISHED,
                          .node = node->id,
                          .status = status_names[status],
                          .stop_reason = stop_reason ? stop_names[stop_reason] : NULL,
                          .duration = run_node_state(run, node)->duration};
    event_set_problem(&event, problem);
    record(run->recorder, &event);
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

struct next_step {
    bool is_over;
    enum stop_reason stop_reason; /* if it is */
    const char *kind;             /* of the next attempt, if it isn't */
    bool awaits_review;           /* that comes first */
    gint64 backoff;               /* which retry in a row that is, or 0 */
};

static struct next_step decide_freely(const struct node *node, const struct node_state *state) {
    const struct attempt_state *last = state->attempt;
    if (last && last->round != state->round)
        return (struct next_step){.kind = state->findings ? ATTEMPT_REVISION : ATTEMPT_RERUN};
    if (node->baseline && !state->baselined && (!last || last->problem.code == ERROR_ABORTED))
        return (struct next_step){.kind = ATTEMPT_BASELINE};
    if (last && review_due(node, last) >= 0)
        return (struct next_step){.awaits_review = true};
    /* A cached result that fails its checks is as if there had been none. */
    if (!last || (g_strcmp0(last->kind, ATTEMPT_CACHE) == 0 && last->problem.code))
        return (struct next_step){0};
    if (last->problem.code == ERROR_ABORTED)
        return (struct next_step){.kind = last->kind};
    if (!last->index)
        return (struct next_step){.is_over = last->problem.code || last->passed_at_baseline};
    /* A provider's fault takes the attempt's place and none of its chances. A lasting one is for staffing to
     * judge. */
    if (last->problem.cause)
        return (struct next_step){
            .is_over = state->provider_faults > MAX(node->retries, PROVIDER_RETRIES),
            .kind = last->kind,
            .backoff = provider_fault_is_lasting(last->problem.cause) ? 0 : state->provider_faults};
    if (retry_number(last) && retry_number(last) <= node->retries)
        return (struct next_step){.kind = ATTEMPT_RETRY, .backoff = retry_number(last)};
    enum stop_reason stop_reason = node->prompt ? repair_decide(&node->repair, last) : STOP_NOT_YET;
    return (struct next_step){
        .is_over = !node->prompt || stop_reason, .stop_reason = stop_reason, .kind = ATTEMPT_REPAIR};
}

/* A replay can go no further than its recording did, and has nothing to wait for. */
static struct next_step decide(const struct run *run, const struct node *node,
                               const struct node_state *state) {
    struct next_step next = decide_freely(node, state);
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
    finish(run, node, why ? (struct problem){.code = ERROR_VERIFY_FAILED, .message = why} : problem,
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
        MIN((gint64)FIRST_BACKOFF_MILLISECONDS << CLAMP(retry - 1, 0, 20), LONGEST_BACKOFF_MILLISECONDS);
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

static void replay_attempt(struct run *run, const struct node *node, const char *kind) {
    const struct recording *recording = run->options->recording;
    const struct node_state *then = state_node(recording_state(recording), node->id);
    struct post post = {.recorded = recording_next(recording, run_node_state(run, node))};
    if (post.recorded) {
        attempt_start(run, node, kind, &post, after_attempt);
    } else if (then && then->attempt && then->attempt->passed_at_baseline) {
        finish(run, node,
               (struct problem){.code = ERROR_VERIFY_FAILED,
                                .message = "its checks no longer pass without any work"},
               STOP_NOT_YET);
    } else if (then && then->problem.code &&
               (!then->attempt || then->attempt->index || then->status == STATUS_CANCELLED)) {
        finish(run, node, then->problem, then->stop_reason);
    } else {
        record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                              .node = node->id,
                                              .status = status_names[STATUS_SKIPPED],
                                              .reason = SKIP_UNRECORDED,
                                              .text = "the archive holds no such work"});
        schedule_finish(run->schedule, run_index(run, node), SCHEDULE_FAILED);
        wake_author(run, node);
    }
}

static void begin_attempt(struct run *run, const struct node *node, const char *kind) {
    if (run->options->recording && g_strcmp0(kind, ATTEMPT_BASELINE) != 0) {
        replay_attempt(run, node, kind);
        return;
    }
    const struct lookup *lookup = node->inputs.items ? caching_lookup_of(run, node) : NULL;
    if (node->inputs.items && !node->trial && !kind && !lookup && !run->halt_reason) {
        caching_look_up(run, node);
        return;
    }
    kind = !kind && lookup && lookup->hit ? ATTEMPT_CACHE : kind;
    struct post post = {0};
    struct staffing_refusal refusal = {0};
    bool needs_agent =
        node->prompt && g_strcmp0(kind, ATTEMPT_BASELINE) != 0 && g_strcmp0(kind, ATTEMPT_CACHE) != 0;
    bool is_repair = g_strcmp0(kind, ATTEMPT_REPAIR) == 0;
    enum staffing_answer answer =
        needs_agent ? staffing_request(run->staffing, node, is_repair, &post, &refusal) : STAFFING_POSTED;
    g_autofree char *message = refusal.message;
    if (answer == STAFFING_POSTED)
        attempt_start(run, node, kind, &post, after_attempt);
    else if (answer == STAFFING_REFUSED)
        finish(run, node, (struct problem){refusal.code, message, refusal.cause},
               refusal.cause ? STOP_NOT_YET : STOP_BUDGET);
}

static char *describe_condition(const struct run *run, const struct node *node) {
    for (int i = 0; !node->minds_failure && i < node->n_needs; i++) {
        const struct node_state *need = run_node_state(run, &run->plan->nodes[node->needs[i]]);
        if (need->status == STATUS_SKIPPED)
            return g_strdup_printf("it follows '%s', which was skipped", need->id);
    }
    return g_strdup("its condition is false");
}

static void record_skip(struct run *run, const struct node *node, json_t *causes) {
    g_autofree char *why = json_array_size(causes) ? NULL : describe_condition(run, node);
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .status = status_names[STATUS_SKIPPED],
                                          .reason = json_array_size(causes) ? SKIP_BLOCKED : SKIP_CONDITION,
                                          .text = why,
                                          .data = json_array_size(causes) ? causes : NULL});
}

/* Returns true if the node cannot start now: a change that it needs was withheld, or must land first. */
static bool waits_for_changes(struct run *run, const struct node *node) {
    const char *blocker = NULL;
    g_autoptr(GPtrArray) layers = ledger_layers(run, node, &blocker);
    if (blocker && !node->minds_failure) {
        g_autoptr(json_t) causes = json_pack("[s]", blocker);
        record_skip(run, node, causes);
        schedule_finish(run->schedule, run_index(run, node), SCHEDULE_FAILED);
        return true;
    }
    if (node->isolated || !layers->len || run->plan->land != LAND_TREE || run->halt_reason)
        return false;
    g_autoptr(GPtrArray) held = ledger_held(run, layers);
    if (!held->len)
        landing_start(run, g_steal_pointer(&layers), node);
    return !held->len;
}

static void expand(struct run *run, const struct node *node) {
    g_autofree char *why = growth_add_cells(run, node);
    if (why) {
        finish(run, node, (struct problem){.code = ERROR_SPAWN_FAILED, .message = why}, STOP_NOT_YET);
        return;
    }
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .status = status_names[STATUS_PASSED],
                                          .reason = node_has_cells(run->plan, node) ? HIDDEN_EXPANDED
                                                                                    : PASSED_EMPTY_MATRIX});
    schedule_finish(run->schedule, run_index(run, node), SCHEDULE_SATISFIED);
}

/* A tally with a trial that has no result is never green, however many others passed. */
static void count_trials(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node), *open = NULL;
    for (guint i = 0; i < state->children->len && !open; i++)
        open = trial_is_scored(state->children->pdata[i]) ? NULL : state->children->pdata[i];
    struct tally tally = tally_of(state);
    gint64 needed = (gint64)ceil(node->trials->min_pass * (double)tally.count - 1e-9);
    if (open && open->status == STATUS_SKIPPED) {
        record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                              .node = node->id,
                                              .status = status_names[STATUS_SKIPPED],
                                              .reason = open->reason,
                                              .text = open->skip_note,
                                              .data = (json_t *)open->blocked_by});
        schedule_finish(run->schedule, run_index(run, node), SCHEDULE_FAILED);
        return;
    }
    g_autofree char *message =
        open
            ? g_strdup_printf("%ld of its %ld trials %s pending: %s", tally.count - tally.scored, tally.count,
                              tally.count - tally.scored == 1 ? "is" : "are", open->problem.message)
            : g_strdup_printf("%ld of %ld trial%s passed, and %ld must" HINT
                              "see a trial with `fleetrun show '%s#1'`; for a study, set `min_pass: 0`",
                              tally.passed, tally.count, plural(tally.count), needed, node->id);
    struct problem problem =
        open ? open->problem
             : (struct problem){.code = tally.passed < needed ? ERROR_VERIFY_FAILED : ERROR_NONE};
    problem.message = problem.code ? message : NULL;
    finish(run, node, problem, STOP_NOT_YET);
}

/* Returns true if the node has work to do; if not, it is over. */
static bool is_called_for(struct run *run, const struct node *node) {
    if (node->is_tally) {
        count_trials(run, node);
        return false;
    }
    g_autoptr(GError) error = NULL;
    enum needs_answer answer = needs_decide(run->plan, node, &run->needs, &error);
    if (answer == NEEDS_ERROR) {
        finish(run, node, (struct problem){.code = ERROR_SPAWN_FAILED, .message = error->message},
               STOP_NOT_YET);
    } else if (answer != NEEDS_RUN) {
        if (answer == NEEDS_BLOCKED)
            task_skip(run, node);
        else
            record_skip(run, node, NULL);
        schedule_finish(run->schedule, run_index(run, node), SCHEDULE_FAILED);
    } else if (node->awaits_matrix) {
        expand(run, node);
    }
    return answer == NEEDS_RUN && !node->awaits_matrix;
}

static void go_on(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    struct next_step next = decide(run, node, state);
    for (; next.awaits_review; next = decide(run, node, state)) {
        struct problem problem;
        enum review_step step = review_advance(run, node, review_due(node, state->attempt), &problem);
        if (step == REVIEW_TURNED_AWAY)
            finish(run, node, problem, problem.code == ERROR_BUDGET_EXCEEDED ? STOP_BUDGET : STOP_NOT_YET);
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

    if (node_is_reviewer(node) || (is_called_for(run, node) && !(run->site && waits_for_changes(run, node))))
        go_on(run, node);
}

/* Names the failures that began it, not the skipped nodes between. */
void task_skip(struct run *run, const struct node *node) {
    g_autoptr(json_t) causes = json_array();
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < node->n_needs; i++) {
        const struct node_state *need = run_node_state(run, &run->plan->nodes[node->needs[i]]);
        bool failed = need->status == STATUS_FAILED && !need->allow_failure;
        size_t count = failed ? 1 : json_array_size(need->blocked_by);
        for (size_t j = 0; j < count && json_array_size(causes) < MOST_BLOCKERS_NAMED; j++) {
            json_t *cause = failed ? json_string(need->id) : json_incref(json_array_get(need->blocked_by, j));
            if (!g_hash_table_contains(named, json_string_value(cause))) {
                g_hash_table_add(named, (void *)json_string_value(cause));
                json_array_append(causes, cause);
            }
            json_decref(cause);
        }
    }
    record_skip(run, node, causes);
}

void task_cancel(struct run *run, const struct node *node) {
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = node->id,
                                          .status = status_names[STATUS_CANCELLED],
                                          .code = error_names[ERROR_ABORTED],
                                          .text = run->halt_reason});
    wake_author(run, node);
}
