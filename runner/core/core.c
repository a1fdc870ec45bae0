/* A node's life. Each function here takes a node one step on, and leaves it in the phase in which it waits.
 */
#include "runner/core/core.h"

#include "runner/core/admission.h"
#include "runner/core/agent_pool.h"
#include "runner/core/approval.h"
#include "runner/core/backoffs.h"
#include "runner/core/diagnosis.h"
#include "runner/core/merge_queue.h"
#include "runner/core/planned.h"
#include "runner/core/replay.h"
#include "runner/core/review.h"
#include "runner/core/revision.h"
#include "runner/core/start.h"
#include "runner/core/turns.h"
#include "verify/conflict.h"
#include "verify/review.h"

/* Guesses for nodes with no history. Only their proportion matters. */
#define COMMAND_DURATION G_TIME_SPAN_SECOND
#define AGENT_DURATION G_TIME_SPAN_MINUTE

#define CLEAN_UP_TIME (30 * G_TIME_SPAN_SECOND)

struct progress {
    enum node_phase phase;
    gint64 duration;       /* expected */
    struct lookup *lookup; /* from its look at the cache until it is over */
    struct lease lease;    /* in PHASE_RUNNING */
    bool cleans_up, began_after_halt;
    struct diagnosis *diagnosis; /* in PHASE_BISECT */
};

struct lookup {
    GPtrArray *layers; /* that it was made for */
    struct lookup_result result;
};

struct core {
    struct core_config config;
    gint64 now, seq_at_start;
    struct output *output;
    GArray *nodes; /* of struct progress */
    struct schedule *schedule;
    struct agent_pool *agents;
    struct change_graph *changes;
    struct merge_queue *merges;
    struct revisions *revisions;
    struct backoffs *backoffs;
    struct turns *turns;
    GPtrArray *questions; /* the nodes in PHASE_APPROVAL */
    int n_busy;           /* nodes in a phase that will end with no person's help */
    char *halt_reason;
    gint64 clean_up_until; /* after a halt; 0 once that is final */
    bool timed_out, is_closing, has_answers, has_begun_work;
};

static int index_of(const struct core *core, const struct node *node) {
    return plan_index(core->config.plan, node);
}

static struct progress *progress_of(const struct core *core, const struct node *node) {
    return &g_array_index(core->nodes, struct progress, index_of(core, node));
}

static const struct node_state *state_of(const struct core *core, const struct node *node) {
    return state_node(core->config.state, node->id);
}

static void drop_lookup(struct progress *progress) {
    if (progress->lookup)
        g_ptr_array_unref(progress->lookup->layers);
    g_clear_pointer(&progress->lookup, g_free);
}

/* The other phases wait for other nodes, or for a person. */
static bool is_busy(enum node_phase phase) {
    return phase != PHASE_QUEUED && phase != PHASE_VERDICT && phase != PHASE_APPROVAL &&
           phase != PHASE_REVIEW && phase != PHASE_REVISION && phase != PHASE_DONE;
}

static void enter(struct core *core, const struct node *node, enum node_phase phase) {
    struct progress *progress = progress_of(core, node);
    core->n_busy += is_busy(phase) - is_busy(progress->phase);
    if (progress->phase == PHASE_APPROVAL)
        g_ptr_array_remove(core->questions, (void *)node);
    if (phase == PHASE_APPROVAL)
        g_ptr_array_add(core->questions, (void *)node);
    progress->phase = phase;
    bool steps_aside = phase == PHASE_DONE || phase == PHASE_VERDICT || phase == PHASE_APPROVAL;
    if (steps_aside)
        turns_leave(core->turns, node);
    if (steps_aside || phase == PHASE_MERGE) /* its key would be out of date */
        drop_lookup(progress);
}

/* Gives up the node's slot while it waits. */
static void pause_in(struct core *core, const struct node *node, enum node_phase phase) {
    schedule_pause(core->schedule, index_of(core, node));
    enter(core, node, phase);
}

/* And its lock, which what it waits for may need. */
static void yield_in(struct core *core, const struct node *node, enum node_phase phase) {
    pause_in(core, node, phase);
    schedule_yield(core->schedule, index_of(core, node), phase == PHASE_APPROVAL);
}

static void wake_from(struct core *core, const struct node *node, enum node_phase phase) {
    g_assert(progress_of(core, node)->phase == phase);
    schedule_wake(core->schedule, index_of(core, node));
    enter(core, node, PHASE_QUEUED);
}

static bool tasks_collide(const void *data, int a, int b) {
    const struct plan *plan = data;
    const struct node *first = &plan->nodes[a], *second = &plan->nodes[b];
    return (first->lock && !g_strcmp0(first->lock, second->lock)) ||
           (plan->land != LAND_BRANCHES && nodes_take_turns(first, second));
}

/* Tells the scheduler of the plan as it is now. */
static void schedule_plan(struct core *core, const gint64 *durations) {
    const struct plan *plan = core->config.plan;
    g_autofree struct schedule_task *tasks = g_new(struct schedule_task, (size_t)plan->n_nodes);
    bool has_turns = false;
    for (int i = 0; i < plan->n_nodes; i++)
        has_turns |= node_is_editing_command(&plan->nodes[i]);
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        int index = index_of(core, node);
        const struct node_state *state = state_of(core, node);
        if (index == (int)core->nodes->len) {
            gint64 guess = node->prompt ? AGENT_DURATION : COMMAND_DURATION;
            struct progress progress = {.phase = state->status != STATUS_PENDING || node->kind == NODE_REVIEW
                                                     ? PHASE_DONE
                                                     : PHASE_QUEUED,
                                        .duration = (durations ? durations[index] : 0) ?: guess};
            g_array_append_val(core->nodes, progress);
        }
        tasks[index] = (struct schedule_task){
            .needs = node->needs,
            .n_needs = node->n_needs,
            .duration = progress_of(core, node)->duration,
            .done = progress_of(core, node)->phase == PHASE_DONE,
            .is_exclusive = node->lock || (has_turns && node->isolated && !node->trials &&
                                           node->writes.count + node->outputs.count),
            .unmetered =
                node->kind == NODE_MATRIX || node->kind == NODE_TALLY ||
                (core->config.agents_unmetered && node->prompt && (!node->baseline || state->baselined)),
            .persists = node->minds_failure || node->need_sets,
            .cleans_up = needs_may_clean_up(node)};
    }
    struct schedule_graph graph = {tasks, plan->order, plan->n_nodes, core->config.jobs, tasks_collide, plan};
    if (core->schedule)
        schedule_grow(core->schedule, &graph);
    else
        core->schedule = schedule_new(&graph);
}

static void halt(struct core *core, const char *reason, bool is_timeout, bool is_final) {
    if (core->halt_reason && !(is_final && core->clean_up_until))
        return;
    if (!core->halt_reason) {
        core->halt_reason = g_strdup(reason);
        core->timed_out = is_timeout;
    }
    is_final |= !core->has_begun_work;
    core->clean_up_until = is_final ? 0 : core->now + CLEAN_UP_TIME;
    schedule_halt(core->schedule, is_final);
    merge_queue_halt(core->merges);
    output_act(core->output,
               (struct action){ACTION_STOP_JOBS, .reason = core->halt_reason, .is_final = is_final});
}

static bool is_halted(const struct core *core, const struct node *node) {
    return core->halt_reason && !(core->clean_up_until && progress_of(core, node)->cleans_up);
}

/* For a node that the scheduler has ended. */
static void record_end(struct core *core, const struct node *node, struct node_end *end) {
    output_record(
        core->output,
        &(struct event){
            .type = EVENT_NODE_FINISHED,
            .node = node->id,
            .node_finished = {.status = end->status,
                              .problem = end->problem,
                              .stop_reason = end->stop_reason,
                              .duration = end->status == STATUS_SKIPPED ? 0 : state_of(core, node)->duration,
                              .reason = end->reason,
                              .blockers = end->blockers}});
    node_end_clear(end);
    enter(core, node, PHASE_DONE);
    if (node->kind == NODE_REVIEW)
        wake_from(core, node->owner, PHASE_REVIEW);
}

static void finish(struct core *core, const struct node *node, struct node_end end) {
    bool satisfied = end.status == STATUS_PASSED || (end.status == STATUS_FAILED && node->allow_failure);
    enum schedule_outcome unsatisfied =
        end.status == STATUS_CANCELLED && core->halt_reason ? SCHEDULE_CANCELLED : SCHEDULE_FAILED;
    schedule_finish(core->schedule, index_of(core, node), satisfied ? SCHEDULE_SATISFIED : unsatisfied);
    record_end(core, node, &end);
    if (!satisfied && end.status != STATUS_SKIPPED && core->config.fail_fast) {
        g_autofree char *reason = g_strdup_printf("stopped by --fail-fast, after '%s' failed", node->id);
        halt(core, reason, false, false);
    }
}

static void finish_with(struct core *core, const struct node *node, struct problem problem,
                        enum stop_reason stop_reason) {
    if (problem.code == ERROR_ABORTED && core->timed_out)
        problem = (struct problem){.code = ERROR_TIMEOUT, .message = core->halt_reason};
    struct node_end end = node_end_of(problem, stop_reason);
    end.reason = progress_of(core, node)->began_after_halt ? RAN_AFTER_HALT : REASON_NONE;
    finish(core, node, end);
}

static struct node_end cancellation(const struct core *core) {
    return node_end_of((struct problem){.code = ERROR_ABORTED, .message = core->halt_reason}, STOP_NOT_YET);
}

static struct next_step next_step(const struct core *core, const struct node *node) {
    return replay_next_step(core->config.recorded, node, state_of(core, node));
}

static bool is_fault_of_work(enum error_code code) {
    return code == ERROR_VERIFY_FAILED || code == ERROR_EXIT_NONZERO || code == ERROR_ROLE_CONTRACT_VIOLATION;
}

static void finish_as_judged(struct core *core, const struct node *node) {
    const struct node_state *state = state_of(core, node);
    const struct attempt_state *conflicted = node->prompt ? conflict_subject(state) : NULL;
    struct problem problem = state->attempt->problem;
    g_autofree char *message = NULL;
    if (conflicted && conflicted != state->attempt && is_fault_of_work(problem.code)) {
        g_autofree char *cause = problem_message(conflicted->problem), *failure = problem_message(problem);
        message = g_strdup_printf("%s; in the attempt to resolve that, %s" CONFLICT_HINT, cause, failure);
        problem = (struct problem){.code = ERROR_CONFLICT, .message = message};
    }
    if (!node->prompt)
        approval_record_given(core->changes, core->output, node);
    finish_with(core, node, problem, next_step(core, node).stop_reason);
}

/* What it does next follows from the run's state. */
static void requeue(struct core *core, const struct node *node) {
    pause_in(core, node, PHASE_RETRY);
    wake_from(core, node, PHASE_RETRY);
}

/* Returns true if the node may go on. */
static bool settle_approval(struct core *core, const struct node *node) {
    struct node_end refusal;
    enum approval_step step =
        approval_settle(core->changes, core->output, core->config.needs, node, &refusal);
    if (step == APPROVAL_ASKED && core->halt_reason)
        finish(core, node, cancellation(core));
    else if (step == APPROVAL_ASKED)
        yield_in(core, node, PHASE_APPROVAL);
    else if (step == APPROVAL_REVISE)
        requeue(core, node);
    else if (step == APPROVAL_REFUSED)
        finish(core, node, refusal);
    return step == APPROVAL_GIVEN;
}

static void grow(struct core *core, const struct node *node) {
    enter(core, node, PHASE_GROW);
    output_act(core->output, (struct action){ACTION_GROW, .node = node});
}

static void seek_culprit(struct core *core, const struct node *node) {
    struct progress *progress = progress_of(core, node);
    enter(core, node, PHASE_BISECT);
    if (diagnosis_advance(progress->diagnosis, core->now, core->halt_reason))
        return;
    g_clear_pointer(&progress->diagnosis, diagnosis_free);
    if (next_step(core, node).is_over)
        finish_as_judged(core, node);
    else
        requeue(core, node);
}

/* For a node that will have no further attempt. */
static void conclude(struct core *core, const struct node *node) {
    struct progress *progress = progress_of(core, node);
    if (node->prompt && !state_of(core, node)->attempt->problem.code && !settle_approval(core, node))
        return;
    if (revisions_request(core->revisions, node, core->halt_reason))
        yield_in(core, node, PHASE_REVISION);
    else if ((progress->diagnosis = diagnosis_new(core->changes, core->output, node, core->now)))
        seek_culprit(core, node);
    else if (node->expansion && !state_of(core, node)->attempt->problem.code)
        grow(core, node);
    else
        finish_as_judged(core, node);
}

static void start_job(struct core *core, struct job job) {
    job.attempt = state_of(core, job.node)->attempt;
    job.cleans_up = progress_of(core, job.node)->cleans_up;
    progress_of(core, job.node)->began_after_halt = core->halt_reason;
    core->has_begun_work = true;
    /* Nothing lands after a halt, and what cleans up has to do that in the real tree. */
    job.layers = job.attempt->change ? change_graph_bases(core->config.state, job.attempt->change)
                 : core->halt_reason ? g_ptr_array_new()
                                     : change_graph_layers(core->changes, job.node);
    g_autoptr(GPtrArray) held =
        job.layers->len && !job.node->isolated ? change_graph_held(core->changes, job.layers) : NULL;
    job.is_unconfined = held && !held->len && !core->config.recorded;
    enter(core, job.node, PHASE_RUNNING);
    output_start_job(core->output, job);
}

/* A result for the tree is no use on a workspace, nor the reverse. */
static bool needs_lookup(struct core *core, const struct node *node) {
    struct progress *progress = progress_of(core, node);
    if (!core->config.has_cache || !node_may_be_cached(node) || core->halt_reason ||
        (progress->lookup && !progress->lookup->result.is_hit))
        return false;
    g_autoptr(GPtrArray) layers = change_graph_layers(core->changes, node);
    if (progress->lookup && (node->isolated || !layers->len == !progress->lookup->layers->len))
        return false;
    drop_lookup(progress);
    progress->lookup = g_memdup2(&(struct lookup){.layers = g_steal_pointer(&layers)}, sizeof(struct lookup));
    return true;
}

static void start_attempt(struct core *core, const struct node *node, enum attempt_kind kind) {
    struct progress *progress = progress_of(core, node);
    struct job job = {.kind = JOB_ATTEMPT, .node = node};
    progress->lease = (struct lease){0};
    if (core->config.recorded && kind != ATTEMPT_BASELINE) {
        job.recorded = replay_next(core->config.recorded, state_of(core, node));
        if (!job.recorded) {
            struct node_end end = replay_end(core->config.recorded, node);
            finish(core, node, end);
            return;
        }
    } else if (kind == ATTEMPT_FIRST && needs_lookup(core, node)) {
        enter(core, node, PHASE_CACHE);
        output_act(core->output,
                   (struct action){ACTION_LOOK_UP, .node = node, .changes = progress->lookup->layers});
        return;
    } else if (kind == ATTEMPT_FIRST && progress->lookup && progress->lookup->result.is_hit) {
        progress->lookup->result.is_hit =
            false; /* should its checks fail, the node does the work after all */
        kind = ATTEMPT_CACHE;
    } else if (node->prompt && kind != ATTEMPT_BASELINE) {
        struct node_end refusal = {0};
        enum lease_answer answer = agent_pool_lease(core->agents, node, kind == ATTEMPT_REPAIR, core->now,
                                                    &progress->lease, &refusal);
        if (answer == LEASE_WAIT)
            pause_in(core, node, PHASE_AGENT);
        else if (answer == LEASE_REFUSED)
            finish(core, node, refusal);
        if (answer != LEASE_GRANTED)
            return;
        job.assignment = progress->lease.assignment;
    }
    job.was_looked_up = progress->lookup && kind != ATTEMPT_BASELINE;
    start_record(
        core->output, state_of(core, node), &job,
        (struct start){kind, progress->lease.budget, job.was_looked_up ? &progress->lookup->result : NULL});
    start_job(core, job);
}

static bool can_resume(const struct node *node, const struct node_state *state) {
    if (!state_unfinished_work(state) || !state->attempt->number ||
        (node->isolated && !state->attempt->change))
        return false;
    /* A check of the output needs it as it was, and the journal may hold it cut or masked. */
    for (int i = 0; i < node->verify.count; i++)
        if (node->verify.items[i].kind == CHECK_OUTPUT && (state->attempt->cut || state->attempt->masked))
            return false;
    return true;
}

/* Returns true once the node has no `review` check left to wait for. */
static bool settle_reviews(struct core *core, const struct node *node) {
    const struct node_state *state = state_of(core, node);
    while (next_step(core, node).awaits_review) {
        int check = review_due(node, state->attempt);
        const struct node *reviewer = plan_reviewer(core->config.plan, node, check);
        struct problem problem = state_of(core, reviewer)->problem;
        if (review_call(core->output, core->config.state, reviewer, check, core->seq_at_start)) {
            pause_in(core, node, PHASE_REVIEW);
            schedule_recall(core->schedule, index_of(core, reviewer));
            enter(core, reviewer, PHASE_QUEUED);
            return false;
        }
        if (!review_record(core->output, needs_scope(core->config.plan, node, core->config.needs),
                           state_of(core, reviewer), core->config.state, check)) {
            finish_with(core, node, problem,
                        problem.code == ERROR_BUDGET_EXCEEDED ? STOP_BUDGET : STOP_NOT_YET);
            return false;
        }
    }
    return true;
}

static void go_on(struct core *core, const struct node *node) {
    if (!settle_reviews(core, node))
        return;
    const struct node_state *state = state_of(core, node);
    struct next_step next = next_step(core, node);
    bool resumes = can_resume(node, state);
    if (next.is_over && !resumes) {
        conclude(core, node);
    } else if (is_halted(core, node)) {
        finish(core, node, cancellation(core));
    } else if (!node->prompt && !resumes && !settle_approval(core, node)) {
        return;
    } else if (resumes) {
        output_record(core->output, &(struct event){.type = EVENT_ATTEMPT_RESUMED,
                                                    .node = node->id,
                                                    .attempt = state->attempt->index});
        progress_of(core, node)->lease = (struct lease){0};
        start_job(core, (struct job){.kind = JOB_RESUME, .node = node});
    } else {
        start_attempt(core, node, next.kind);
    }
}

/* Whether an attempt is to start, and not only checks or a verdict on one that is over. */
static bool has_work_ahead(const struct core *core, const struct node *node) {
    struct next_step next = next_step(core, node);
    return !next.is_over && !next.awaits_review && !can_resume(node, state_of(core, node));
}

static bool resolves_conflict(const struct core *core, const struct node *node) {
    return node->prompt && core->config.plan->land != LAND_BRANCHES &&
           conflict_subject(state_of(core, node)) && has_work_ahead(core, node);
}

/* An agent's base need only merge, unless the agent has this one attempt to pass on it. */
static void vet(struct core *core, const struct node *node, GPtrArray *changes) {
    bool is_checked = core->config.plan->land == LAND_BRANCHES && change_graph_is_chain(changes);
    bool checks = node->prompt ? resolves_conflict(core, node) : !is_checked;
    const char *clash = NULL;
    if (node->prompt && !has_work_ahead(core, node))
        g_ptr_array_set_size(changes, 0);
    if (merge_queue_vet(core->merges, changes, node, checks ? VET_CHECKS : VET_MERGE, &clash))
        yield_in(core, node, PHASE_MERGE);
    else if (clash)
        finish(core, node, node_end_failed(ERROR_CONFLICT, g_strdup(clash)));
    else
        go_on(core, node);
}

/* For a node that holds a slot. What it does next follows from the run's state alone, so it starts here after
 * every wait, as after a resume. */
static void admit(struct core *core, const struct node *node) {
    struct progress *progress = progress_of(core, node);
    progress->cleans_up = needs_cleans_up(core->config.plan, node, core->config.needs);
    if (core->halt_reason && needs_may_clean_up(node)) {
        if (is_halted(core, node))
            finish(core, node, cancellation(core));
        else
            go_on(core, node);
        return;
    }
    if (!core->halt_reason && revisions_hold_back(core->revisions, node)) {
        pause_in(core, node, PHASE_QUEUED);
        schedule_reopen(core->schedule, index_of(core, node));
        turns_leave(core->turns, node);
        drop_lookup(progress);
        return;
    }
    if (!core->halt_reason && resolves_conflict(core, node) && !turns_take(core->turns, node)) {
        yield_in(core, node, PHASE_TURN);
        return;
    }
    struct admission admission =
        admission_decide(core->changes, core->config.needs, core->schedule, node, core->halt_reason);
    if (admission.kind == ADMIT_VET) {
        vet(core, node, admission.changes);
    } else if (admission.kind == ADMIT_WORK) {
        go_on(core, node);
    } else if (admission.kind == ADMIT_END) {
        finish(core, node, admission.end);
    } else if (admission.kind == ADMIT_GROW) {
        grow(core, node);
    } else if (admission.kind == ADMIT_AWAIT) {
        enter(core, node, PHASE_VERDICT);
    } else {
        yield_in(core, node, PHASE_MERGE);
        merge_queue_push(core->merges, admission.changes, node);
    }
}

static void after_attempt(struct core *core, const struct node *node) {
    const struct attempt_state *attempt = state_of(core, node)->attempt;
    struct progress *progress = progress_of(core, node);
    g_assert(progress->phase == PHASE_RUNNING && attempt->finished);
    if (progress->lease.assignment)
        agent_pool_release(core->agents, &progress->lease, attempt, core->now);
    if (core->config.recorded)
        replay_repeat_conflict(core->config.recorded, core->config.state, node, core->output);
    struct next_step next = next_step(core, node);
    if (next.is_over || attempt->problem.code == ERROR_ABORTED) {
        conclude(core, node);
        return;
    }
    pause_in(core, node, PHASE_RETRY);
    if (node->prompt && core->config.agents_unmetered)
        schedule_unmeter(core->schedule, index_of(core, node));
    if (next.backoff)
        backoffs_add(core->backoffs, node, next.backoff, core->now);
    else
        wake_from(core, node, PHASE_RETRY);
}

static void after_job(struct core *core, const struct job *job, const struct job_result *result) {
    const struct node *node = job->node;
    if (job_is_attempt(job)) {
        after_attempt(core, node);
    } else if (progress_of(core, node)->phase == PHASE_BISECT) {
        diagnosis_note(progress_of(core, node)->diagnosis, result);
        seek_culprit(core, node);
    } else {
        merge_queue_note_job(core->merges, job, result);
    }
    output_end_job(core->output, job);
}

static void after_growing(struct core *core, const struct node *node, const char *error,
                          const gint64 *durations) {
    g_assert(progress_of(core, node)->phase == PHASE_GROW);
    bool is_planner = node->kind != NODE_MATRIX;
    if (error) {
        finish_with(
            core, node,
            (struct problem){.code = is_planner ? ERROR_VERIFY_FAILED : ERROR_SPAWN_FAILED, .message = error},
            is_planner ? STOP_NO_JUDGEMENT : STOP_NOT_YET);
        return;
    }
    planned_record_growth(core->config.plan, (int)core->nodes->len, core->config.sink);
    schedule_plan(core, durations);
    if (is_planner)
        finish_as_judged(core, node);
    else
        finish(core, node,
               (struct node_end){.status = STATUS_PASSED,
                                 .reason = node_has_cells(core->config.plan, node) ? HIDDEN_EXPANDED
                                                                                   : PASSED_EMPTY_MATRIX});
}

void core_apply(struct core *core, gint64 now, const struct core_input *input) {
    core->now = now;
    switch (input->kind) {
    case INPUT_JOB_DONE:
        after_job(core, input->job, &input->job_done);
        break;
    case INPUT_PROVIDER_FAULT:
        agent_pool_note_fault(core->agents, &progress_of(core, input->job->node)->lease,
                              input->provider_fault.cause, input->provider_fault.text,
                              now + input->provider_fault.delay);
        break;
    case INPUT_LOOKED_UP:
        g_assert(progress_of(core, input->node)->phase == PHASE_CACHE);
        progress_of(core, input->node)->lookup->result = input->looked_up;
        admit(core, input->node);
        break;
    case INPUT_GREW:
        after_growing(core, input->node, input->grew.error, input->grew.durations);
        break;
    case INPUT_FITTED:
        merge_queue_note_fit(core->merges, &input->fitted);
        break;
    case INPUT_LANDED:
        merge_queue_note_landing(core->merges, input->landed);
        break;
    case INPUT_DELIVERED:
        merge_queue_note_delivery(core->merges, input->delivered);
        break;
    case INPUT_ANSWERED:
        core->has_answers = true;
        break;
    case INPUT_HALT:
        halt(core, input->halt.reason, input->halt.is_timeout, input->halt.is_final);
        break;
    }
}

/* Each of these takes one step if it can, and says whether it did. */

static bool end_clean_up(struct core *core) {
    bool is_due = core->clean_up_until && core->now >= core->clean_up_until;
    if (is_due)
        halt(core, NULL, false, true);
    return is_due;
}

static bool wake(struct core *core, const struct node *node, enum node_phase phase) {
    if (node)
        wake_from(core, node, phase);
    return node;
}

static bool end_backoff(struct core *core) {
    return wake(core, backoffs_next(core->backoffs, core->halt_reason ? G_MAXINT64 : core->now), PHASE_RETRY);
}

static bool hear_answers(struct core *core) {
    if (!core->questions->len || !(core->has_answers || core->halt_reason) ||
        (core->is_closing && !merge_queue_is_empty(core->merges)))
        return false;
    if (core->is_closing)
        merge_queue_reopen(core->merges);
    core->has_answers = core->is_closing = false;
    for (guint i = core->questions->len; i-- > 0;)
        if (core->halt_reason || !state_awaits_answer(state_of(core, core->questions->pdata[i])))
            wake_from(core, core->questions->pdata[i], PHASE_APPROVAL);
    return true;
}

static bool move_merge_queue(struct core *core) {
    return wake(core, merge_queue_pop(core->merges), PHASE_MERGE) || merge_queue_begin(core->merges, false);
}

static bool is_agents_work(const struct job *job, G_GNUC_UNUSED const void *unused) {
    return job_is_attempt(job) && job->node->prompt;
}

static bool land_when_idle(struct core *core) {
    return merge_queue_awaits_agents(core->merges) && !output_has_job(core->output, is_agents_work, NULL) &&
           merge_queue_begin(core->merges, true);
}

static bool give_turn(struct core *core) {
    return wake(core, turns_next(core->turns, core->halt_reason), PHASE_TURN);
}

static bool follow_schedule(struct core *core) {
    struct schedule_decision next = schedule_next(core->schedule);
    if (next.action == SCHEDULE_WAIT)
        return false;
    const struct node *node = &core->config.plan->nodes[next.task];
    enum node_phase phase = progress_of(core, node)->phase;
    g_assert(phase == PHASE_QUEUED || phase == PHASE_VERDICT);
    if (next.action == SCHEDULE_START) {
        admit(core, node);
        return true;
    }
    struct node_end end = next.action == SCHEDULE_SKIP
                              ? admission_skip(core->config.plan, core->config.state, node)
                              : cancellation(core);
    record_end(core, node, &end);
    return true;
}

static bool wake_for_agent(struct core *core) {
    return wake(core, agent_pool_next(core->agents, core->now, core->halt_reason), PHASE_AGENT);
}

static bool revise(struct core *core) {
    const struct node *rejecter = core->halt_reason ? revisions_give_up(core->revisions) : NULL;
    g_autoptr(GPtrArray) reopened =
        core->halt_reason ? NULL : revisions_begin(core->revisions, core->schedule);
    bool gave_up = core->halt_reason && revisions_give_up_repairs(core->revisions);
    if (rejecter)
        wake_from(core, rejecter, PHASE_REVISION);
    for (guint i = 0; reopened && i < reopened->len; i++) {
        schedule_reopen(core->schedule, index_of(core, reopened->pdata[i]));
        enter(core, reopened->pdata[i], PHASE_QUEUED);
    }
    if (reopened || gave_up)
        schedule_plan(core, NULL);
    return rejecter || reopened || gave_up;
}

static void send_back(void *data, const struct node *node) {
    struct core *core = data;
    revisions_request_repair(core->revisions, node);
    core->is_closing = false;
}

static bool close_run(struct core *core) {
    bool is_over = schedule_done(core->schedule);
    if (core->is_closing || !(is_over || (core->questions->len && !core->n_busy)))
        return false;
    core->is_closing = true;
    merge_queue_close(core->merges, is_over);
    return true;
}

static bool take_step(struct core *core) {
    return end_clean_up(core) || end_backoff(core) || hear_answers(core) || move_merge_queue(core) ||
           follow_schedule(core) || wake_for_agent(core) || revise(core) || land_when_idle(core) ||
           give_turn(core) || close_run(core);
}

bool core_next(struct core *core, gint64 now, struct action *action) {
    core->now = now;
    while (!output_take(core->output, action))
        if (!take_step(core))
            return false;
    return true;
}

static gint64 earlier(gint64 time, gint64 other) {
    return MIN(time ?: other, other ?: time);
}

gint64 core_wake_time(const struct core *core) {
    return earlier(earlier(backoffs_wake_time(core->backoffs), agent_pool_wake_time(core->agents)),
                   core->clean_up_until);
}

bool core_is_done(const struct core *core) {
    return core->is_closing && merge_queue_is_empty(core->merges);
}

const char *core_halt_reason(const struct core *core) {
    return core->halt_reason;
}

void core_learn(struct core *core, const struct event *attempt_finished) {
    agent_pool_learn(core->agents, attempt_finished);
}

struct core *core_new(const struct core_config *config) {
    struct core *core = g_new(struct core, 1);
    *core = (struct core){
        .config = *config,
        .seq_at_start = config->state->seq,
        .output = output_new(config->sink),
        .nodes = g_array_sized_new(false, false, sizeof(struct progress), (guint)config->plan->n_nodes),
        .changes = change_graph_new(config->plan, config->state, config->recorded),
        .backoffs = backoffs_new(config->seed),
        .questions = g_ptr_array_new()};
    core->agents = agent_pool_new(config->plan, config->state, core->output, config->agents, config->seed);
    core->revisions = revisions_new(config->plan, config->state, core->output);
    core->turns = turns_new(core->changes, core->output);
    schedule_plan(core, config->durations);
    core->merges =
        merge_queue_new(core->changes, core->output, core->schedule, (struct sender){send_back, core});
    return core;
}

void core_free(struct core *core) {
    for (guint i = 0; i < core->nodes->len; i++) {
        struct progress *progress = &g_array_index(core->nodes, struct progress, i);
        drop_lookup(progress);
        g_clear_pointer(&progress->diagnosis, diagnosis_free);
    }
    g_array_unref(core->nodes);
    g_ptr_array_unref(core->questions);
    backoffs_free(core->backoffs);
    turns_free(core->turns);
    schedule_free(core->schedule);
    revisions_free(core->revisions);
    merge_queue_free(core->merges);
    agent_pool_free(core->agents);
    change_graph_free(core->changes);
    output_free(core->output);
    g_free(core->halt_reason);
    g_free(core);
}
