/* The steps that every job goes through, and which of them apply. */
#include "runner/job/executor.h"

#include "runner/job/archive_inputs.h"
#include "runner/job/audit.h"
#include "runner/job/checkout.h"
#include "runner/job/checks/base_runs.h"
#include "runner/job/checks/checks.h"
#include "runner/job/input_guard.h"
#include "runner/job/prepare.h"
#include "runner/job/services.h"
#include "runner/process/workers.h"

#include <string.h>

enum stage { STAGE_PREPARE, STAGE_WORK, STAGE_CHECK, STAGE_END };

struct pipeline {
    const struct executor *executor;
    struct execution *execution;
    const struct job *job;
    size_t step;
    enum stage stage;
    enum occasion occasion;    /* of its checks */
    struct checkout *checkout; /* NULL if it runs in the user's tree */
    struct checking *checking;
    struct rwlock *lock;     /* that it holds, or NULL */
    struct servers *servers; /* those of the work, once they have been started */
    struct work work;
};

struct saving {
    struct execution *execution; /* for the loop alone */
    struct run_cache *cache;
    struct journal *journal;
    GError *error;
};

static void wait_for_disk(void *data) {
    struct saving *saving = data;
    /* A resume needs the cache's lists of inputs to tell this work from an edit. */
    if (saving->cache)
        run_cache_flush(saving->cache);
    if (saving->journal && !saving->error)
        journal_sync(saving->journal, &saving->error);
}

static void after_saving(void *data) {
    struct saving *saving = data;
    execution_fault(saving->execution, saving->error);
    execution_continue(saving->execution);
}

/* An agent's work is paid for, so nothing builds on it until it would outlast a power cut. */
static void save(struct pipeline *pipeline) {
    const struct job_host *host = pipeline->execution->host;
    struct saving *saving = ARENA_NEW(pipeline->execution->arena, struct saving, 1);
    *saving = (struct saving){pipeline->execution, host->cache, host->recorder->journal, NULL};
    recorder_commit(host->recorder, &saving->error);
    workers_run(wait_for_disk, after_saving, saving);
}

static void prepare(struct pipeline *pipeline) {
    struct execution *execution = pipeline->execution;
    prepare_folder(execution);
    if (!execution->result.problem.code && !pipeline->executor->delegate && job_has_workspace(pipeline->job))
        pipeline->checkout = checkout_new(execution);
    prepare_policy(execution);
    if (pipeline->executor->prepare)
        pipeline->executor->prepare(execution);
    else
        execution_continue(execution);
}

/* The scheduler keeps the nodes of one `lock` apart, but their checks may run again at any time. */
static void take_lock(struct pipeline *pipeline) {
    GHashTable *locks = pipeline->execution->host->locks;
    const char *name = pipeline->job->node->lock;
    if (!g_hash_table_contains(locks, name))
        g_hash_table_insert(locks, (void *)name, g_new0(struct rwlock, 1));
    pipeline->lock = g_hash_table_lookup(locks, name);
    rwlock_enter(pipeline->lock, true, execution_continue, pipeline->execution);
}

static void leave_lock(struct pipeline *pipeline) {
    rwlock_leave(pipeline->lock);
    execution_continue(pipeline->execution);
}

static void guard_inputs(struct pipeline *pipeline) {
    input_guard_check(pipeline->execution->host->input_guard, pipeline->execution);
}

static void keep_inputs(struct pipeline *pipeline) {
    archive_inputs_keep(pipeline->execution->host->archive_inputs, pipeline->execution);
}

static void delegate(struct pipeline *pipeline) {
    pipeline->executor->delegate(pipeline->execution);
}

static void open_workspace(struct pipeline *pipeline) {
    if (pipeline->stage == STAGE_WORK)
        checkout_open_for_work(pipeline->checkout, pipeline->executor->carry);
    else
        checkout_open_for_checks(pipeline->checkout, pipeline->occasion == OCCASION_VERIFY);
}

static void set_up(struct pipeline *pipeline) {
    checks_run_setup(pipeline->checking, pipeline->stage == STAGE_WORK ? SETUP_FOR_WORK : SETUP_FOR_CHECKS,
                     checkout_carries_edits(pipeline->checkout));
}

static void settle(struct pipeline *pipeline) {
    checkout_settle(pipeline->checkout, pipeline->servers);
}

/* An agent's task may be to mend the server, so it works without it. */
static void after_starting_services(void *data) {
    const struct pipeline *pipeline = data;
    struct execution *execution = pipeline->execution;
    const struct service_failure *failure =
        execution->stop_reason ? NULL : services_failure(pipeline->servers);
    if (failure && (failure->is_broken || !execution->node->prompt))
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", failure->message);
    else if (failure)
        execution_record(execution, &(struct event){.type = EVENT_NOTICE, .notice.text = failure->message});
    execution_continue(execution);
}

static void start_services(struct pipeline *pipeline) {
    pipeline->servers = services_new(pipeline->execution);
    services_start(pipeline->servers, (struct services_request){"work", after_starting_services, pipeline});
}

static void stop_services(struct pipeline *pipeline) {
    services_stop(pipeline->servers, execution_continue, pipeline->execution);
}

static void close_workspace(struct pipeline *pipeline) {
    checkout_close(pipeline->checkout);
}

static void work(struct pipeline *pipeline) {
    pipeline->executor->work(pipeline->execution, &pipeline->work);
}

static void audit(struct pipeline *pipeline) {
    audit_work(pipeline->execution, pipeline->work.cache,
               pipeline->checkout ? checkout_backend(pipeline->checkout) : BACKEND_AUTO);
}

static void record_work(struct pipeline *pipeline) {
    struct event *ended = &pipeline->work.ended;
    ended->work_finished.digest = pipeline->work.cache ? cache_job_digest(pipeline->work.cache) : NULL;
    ended->work_finished.problem = pipeline->execution->result.problem;
    execution_record(pipeline->execution, ended);
    if (!pipeline->checkout && pipeline->execution->host->base_runs)
        base_runs_outdate(pipeline->execution->host->base_runs);
    execution_continue(pipeline->execution);
}

static void check(struct pipeline *pipeline) {
    checks_run(pipeline->checking, pipeline->work.output);
}

static void start_base_run(struct pipeline *pipeline) {
    checks_start_base_run(pipeline->checking);
}

static void await_base_run(struct pipeline *pipeline) {
    checks_await_base_run(pipeline->checking);
}

static void hear_command(struct pipeline *pipeline) {
    checks_hear_command(pipeline->checking, pipeline->work.output, pipeline->work.errors);
}

static void close_checks(struct pipeline *pipeline) {
    checks_close(pipeline->checking);
}

/* A change with no edits remembers which others the node saw. */
static void record_baseline(struct pipeline *pipeline) {
    audit_record_no_change(pipeline->execution, checkout_backend(pipeline->checkout));
    execution_continue(pipeline->execution);
}

static void record_end(struct pipeline *pipeline) {
    struct execution *execution = pipeline->execution;
    const struct attempt_state *attempt = pipeline->job->attempt;
    execution_hint_at_network(execution);
    execution_record(
        execution, &(struct event){.type = EVENT_ATTEMPT_FINISHED,
                                   .attempt_finished = {
                                       .agent = attempt->agent,
                                       .duration = attempt->agent ? g_get_real_time() - attempt->started : 0,
                                       .passed_at_baseline = execution->passed_at_baseline,
                                       .problem = execution->result.problem}});
    if (pipeline->work.cache)
        cache_job_conclude(pipeline->work.cache, pipeline->work.output, execution_continue, execution);
    else
        execution_continue(execution);
}

static bool always(G_GNUC_UNUSED const struct pipeline *pipeline) {
    return true;
}

static bool needs_lock(const struct pipeline *pipeline) {
    return pipeline->job->node->lock && pipeline->execution->host->locks;
}

static bool holds_lock(const struct pipeline *pipeline) {
    return pipeline->lock;
}

static bool is_trial_with_inputs(const struct pipeline *pipeline) {
    const struct execution *execution = pipeline->execution;
    return execution->host->input_guard && execution->node->trial && execution->node->inputs.count &&
           job_is_attempt(pipeline->job) && execution->result.problem.code != ERROR_ABORTED;
}

/* An agent's files are kept as it finds them, and a command's as its checks do. */
static bool has_inputs_to_keep(const struct pipeline *pipeline) {
    const struct job_host *host = pipeline->execution->host;
    const struct node *node = pipeline->job->node;
    return host->archive_inputs && (host->plan->has_agents || node->trial) && job_is_attempt(pipeline->job) &&
           node->kind != NODE_REVIEW &&
           (node->prompt || node->trial
                ? pipeline->stage == STAGE_PREPARE
                : pipeline->stage == STAGE_CHECK && pipeline->occasion == OCCASION_VERIFY &&
                      checks_look_at_files(node->verify));
}

static bool is_delegated(const struct pipeline *pipeline) {
    return pipeline->executor->delegate;
}

static bool has_checkout(const struct pipeline *pipeline) {
    return pipeline->checkout;
}

static bool needs_workspace(const struct pipeline *pipeline) {
    return pipeline->checkout && (pipeline->stage == STAGE_WORK || !job_is_attempt(pipeline->job) ||
                                  checks_look_at_files(pipeline->job->node->verify));
}

static bool has_base_run(const struct pipeline *pipeline) {
    return pipeline->executor->runs_work && checks_have_base_run(pipeline->job);
}

/* What a `lock` guards is not to be shared with the node's own checks either. */
static bool has_early_base_run(const struct pipeline *pipeline) {
    return has_base_run(pipeline) && !pipeline->job->node->lock;
}

static bool may_be_gate(const struct pipeline *pipeline) {
    return checks_may_include_command(pipeline->execution);
}

static bool has_setup(const struct pipeline *pipeline) {
    return pipeline->execution->workspace && pipeline->job->node->setup.count &&
           (pipeline->stage != STAGE_WORK || pipeline->executor->runs_work);
}

static bool has_services(const struct pipeline *pipeline) {
    return pipeline->execution->workspace && pipeline->job->node->services.count &&
           pipeline->executor->runs_work;
}

static bool has_started_services(const struct pipeline *pipeline) {
    return pipeline->servers;
}

static bool has_ended_work(const struct pipeline *pipeline) {
    return pipeline->work.has_ended;
}

static bool has_files_to_audit(const struct pipeline *pipeline) {
    return pipeline->work.has_ended &&
           (pipeline->execution->workspace ||
            (pipeline->job->node->outputs.count && pipeline->executor->runs_work));
}

static bool has_paid_work(const struct pipeline *pipeline) {
    return pipeline->job->node->prompt && !pipeline->job->recorded && pipeline->occasion == OCCASION_VERIFY;
}

static bool passed_baseline(const struct pipeline *pipeline) {
    return pipeline->execution->passed_at_baseline && pipeline->checkout;
}

static bool is_attempt(const struct pipeline *pipeline) {
    return job_is_attempt(pipeline->job);
}

static bool had_agent(const struct pipeline *pipeline) {
    return job_is_attempt(pipeline->job) && pipeline->job->attempt->agent && !pipeline->job->recorded;
}

static const struct pipeline_step {
    enum stage stage;
    void (*run)(struct pipeline *pipeline);
    bool (*applies)(const struct pipeline *pipeline);
    bool tidies; /* runs even after a failure or a stop */
} steps[] = {
    {STAGE_PREPARE, take_lock, needs_lock, false},
    {STAGE_PREPARE, prepare, always, false},
    {STAGE_PREPARE, guard_inputs, is_trial_with_inputs, false},
    {STAGE_PREPARE, keep_inputs, has_inputs_to_keep, false},
    {STAGE_PREPARE, delegate, is_delegated, false},
    {STAGE_WORK, open_workspace, needs_workspace, false},
    {STAGE_WORK, set_up, has_setup, false},
    {STAGE_WORK, settle, has_setup, false},
    {STAGE_WORK, start_services, has_services, false},
    {STAGE_WORK, settle, has_services, false},
    {STAGE_WORK, start_base_run, has_early_base_run, false},
    {STAGE_WORK, work, always, false},
    {STAGE_WORK, stop_services, has_started_services, true},
    {STAGE_WORK, audit, has_files_to_audit, true},
    {STAGE_WORK, close_workspace, has_checkout, true},
    {STAGE_WORK, guard_inputs, is_trial_with_inputs, true},
    {STAGE_WORK, record_work, has_ended_work, true},
    {STAGE_CHECK, save, has_paid_work, false},
    {STAGE_CHECK, keep_inputs, has_inputs_to_keep, false},
    {STAGE_CHECK, hear_command, may_be_gate, true},
    {STAGE_CHECK, await_base_run, has_base_run, false},
    {STAGE_CHECK, open_workspace, needs_workspace, false},
    {STAGE_CHECK, set_up, has_setup, false},
    {STAGE_CHECK, check, always, false},
    {STAGE_CHECK, close_checks, has_base_run, true},
    {STAGE_CHECK, record_baseline, passed_baseline, true},
    {STAGE_CHECK, close_workspace, has_checkout, true},
    {STAGE_CHECK, guard_inputs, is_trial_with_inputs, true},
    {STAGE_END, leave_lock, holds_lock, true},
    {STAGE_END, record_end, is_attempt, true},
    {STAGE_END, save, had_agent, true},
};

static bool has_stage(const struct pipeline *pipeline, enum stage stage) {
    if (stage == STAGE_PREPARE || stage == STAGE_END)
        return true;
    if (is_delegated(pipeline))
        return false;
    if (stage == STAGE_WORK)
        return pipeline->job->kind == JOB_ATTEMPT && pipeline->occasion == OCCASION_VERIFY;
    return pipeline->job->node->verify.count || pipeline->occasion != OCCASION_VERIFY ||
           may_be_gate(pipeline);
}

static void advance(void *data) {
    struct pipeline *pipeline = data;
    struct execution *execution = pipeline->execution;
    while (pipeline->step < G_N_ELEMENTS(steps)) {
        const struct pipeline_step *step = &steps[pipeline->step++];
        pipeline->stage = step->stage;
        if (!has_stage(pipeline, step->stage) || !step->applies(pipeline))
            continue;
        if (!step->tidies && execution->stop_reason)
            execution_fail(execution, ERROR_ABORTED, "%s", execution->stop_reason);
        if (step->tidies || !execution->result.problem.code) {
            step->run(pipeline);
            return;
        }
    }
    execution_end(execution);
}

void executor_run(const struct executor *executor, struct execution *execution) {
    const struct job *job = execution->job;
    struct pipeline *pipeline = ARENA_NEW(execution->arena, struct pipeline, 1);
    *pipeline = (struct pipeline){.executor = executor,
                                  .execution = execution,
                                  .job = job,
                                  .occasion = job_occasion(job),
                                  .checking = checks_new(execution)};
    if (execution->host->cache && pipeline->occasion == OCCASION_VERIFY)
        pipeline->work.cache =
            cache_job_new(execution->host->cache, job->node, job->was_looked_up, execution->arena);
    if (job->kind == JOB_RESUME) {
        const char *output = arena_adopt(
            execution->arena, state_output(execution->host->recorder->state, job->attempt), g_free);
        pipeline->work.output = (struct subject){output, strlen(output), false};
        pipeline->work.errors = (struct subject){job->attempt->errors, strlen(job->attempt->errors), false};
    }
    execution_drive(execution, advance, pipeline);
    advance(pipeline);
}
