#include "runner/engine/engine.h"

#include "runner/cache/scripts.h"
#include "runner/core/growth.h"
#include "runner/core/replay.h"
#include "runner/engine/begin.h"
#include "runner/engine/capacity.h"
#include "runner/engine/delivery.h"
#include "runner/engine/landing.h"
#include "runner/engine/lookup.h"
#include "runner/engine/plan_lock.h"
#include "runner/job/archive_inputs.h"
#include "runner/job/checkout.h"
#include "runner/job/checks/base_runs.h"
#include "runner/job/executor.h"
#include "runner/job/input_guard.h"
#include "runner/job/recording.h"
#include "runner/job/remote/client.h"
#include "runner/job/remote/launcher.h"
#include "runner/process/relay.h"
#include "runner/process/signals.h"
#include "runner/sandbox/sandbox.h"
#include "runner/store/files.h"
#include "runner/store/history.h"
#include "runner/store/inbox.h"
#include "runner/tree/land.h"
#include "spec/text/text.h"
#include "verify/conclusion.h"

#include <glib-unix.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define CANNOT_GO_ON "fleetrun could not go on"
/* Work that needs no waiting would otherwise keep signals and timers from being heard. */
#define MAX_BUSY_TIME (5 * G_TIME_SPAN_MILLISECOND)

enum { MAX_NOTICE_SIZE = 1000, INBOX_POLL_MILLISECONDS = 50 };

struct engine {
    struct job_host host;
    struct core_config config;
    struct core *core;
    GHashTable *executions; /* job → its execution */
    struct lander *lander;
    const bool *is_asking;
    guint inbox_timer; /* 0 until a person has been asked */
    const char *halt_reason;
    bool spares_clean_up; /* the halt does, so far */
    struct signal_count signals;
    int signal;
    bool is_forced; /* by a second signal */
    GError *fault;
};

static void tell(struct engine *engine, struct core_input input) {
    core_apply(engine->core, g_get_monotonic_time(), &input);
    engine->halt_reason = core_halt_reason(engine->core);
}

static bool read_inbox(struct engine *engine) {
    bool has_any = inbox_take(engine->host.folder, engine->host.recorder);
    if (has_any)
        tell(engine, (struct core_input){.kind = INPUT_ANSWERED});
    return has_any;
}

static gboolean poll_inbox(void *engine) {
    read_inbox(engine);
    return G_SOURCE_CONTINUE;
}

static void record_event(void *data, struct event *event) {
    struct engine *engine = data;
    const struct job_host *host = &engine->host;
    record(host->recorder, event);
    if (event->type == EVENT_APPROVAL_ASKED && !engine->inbox_timer)
        engine->inbox_timer = g_timeout_add(INBOX_POLL_MILLISECONDS, poll_inbox, engine);
    if (host->cache)
        run_cache_observe(host->cache, event);
}

static void stop_jobs(struct engine *engine, const char *reason) {
    GHashTableIter executions;
    g_hash_table_iter_init(&executions, engine->executions);
    for (void *job, *execution; g_hash_table_iter_next(&executions, &job, &execution);)
        if (!engine->spares_clean_up || !((const struct job *)job)->cleans_up)
            execution_stop(execution, reason, engine->is_forced ? 0 : PROCESS_GRACE);
    if (engine->host.cache)
        run_cache_halt(engine->host.cache, reason);
}

static void halt(void *data, const char *reason, GError *fault) {
    struct engine *engine = data;
    if (fault)
        g_propagate_error(engine->fault ? NULL : &engine->fault, fault);
    tell(engine, (struct core_input){INPUT_HALT, .halt = {.reason = reason ?: CANNOT_GO_ON,
                                                          .is_final = fault || engine->is_forced}});
}

static bool commit(struct engine *engine) {
    GError *error = NULL;
    bool is_saved = recorder_commit(engine->host.recorder, &error);
    if (!is_saved)
        halt(engine, NULL, error);
    return is_saved;
}

/* Nothing is built on a result that a crash could still lose. */
static void commit_needs(struct engine *engine, const struct node *node) {
    const struct recorder *recorder = engine->host.recorder;
    bool is_unsaved = false;
    for (int i = 0; i < node->n_needs; i++)
        is_unsaved |= state_node(recorder->state, engine->host.plan->nodes[node->needs[i]].id)->finished_seq >
                      recorder->committed;
    if (is_unsaved)
        commit(engine);
}

static void on_job_done(void *data, const struct job *job, const struct job_result *result) {
    struct engine *engine = data;
    g_hash_table_remove(engine->executions, job);
    tell(engine, (struct core_input){INPUT_JOB_DONE, .job = job, .job_done = *result});
}

static void on_provider_fault(void *engine, const struct job *job, const struct event *fault) {
    tell(engine,
         (struct core_input){INPUT_PROVIDER_FAULT, .job = job,
                             .provider_fault = {fault->provider_fault.cause, fault->provider_fault.text,
                                                fault->provider_fault.delay}});
}

static void on_looked_up(void *engine, const struct node *node, bool is_hit, const char *inputs,
                         const char *key) {
    tell(engine, (struct core_input){INPUT_LOOKED_UP, .node = node,
                                     .looked_up = {is_hit, digest_from_hex(inputs), digest_from_hex(key)}});
}

static void on_merged(void *engine, struct core_input input, GError *error) {
    if (error)
        halt(engine, NULL, error);
    tell(engine, input);
    if (input.kind != INPUT_FITTED)
        commit(engine);
}

static const struct executor *executor_for(const struct job_host *host, const struct job *job) {
    if (host->remote)
        return &remote_executor;
    if (host->recording)
        return &replayed_executor;
    return job->kind == JOB_ATTEMPT && job->attempt->kind == ATTEMPT_CACHE ? &cached_executor
                                                                           : &local_executor;
}

static void start_job(struct engine *engine, const struct job *job) {
    struct execution *execution = execution_new(&engine->host, job);
    g_hash_table_insert(engine->executions, (void *)job, execution);
    commit_needs(engine, job->node);
    if (engine->halt_reason && !(engine->spares_clean_up && job->cleans_up))
        execution_stop(execution, engine->halt_reason, 0);
    executor_run(executor_for(&engine->host, job), execution);
}

static void grow(struct engine *engine, const struct node *node) {
    g_autofree char *error = growth_apply(engine->host.plan, node, engine->host.needs);
    g_autofree gint64 *durations = error ? NULL : capacity_durations(&engine->config, engine->host.folder);
    tell(engine, (struct core_input){INPUT_GREW, .node = node, .grew = {error, durations}});
}

static void perform(struct engine *engine, const struct action *action) {
    switch (action->kind) {
    case ACTION_START_JOB:
        start_job(engine, action->job);
        break;
    case ACTION_STOP_JOBS:
        engine->spares_clean_up = !action->is_final;
        stop_jobs(engine, engine->halt_reason = action->reason);
        break;
    case ACTION_LOOK_UP:
        commit_needs(engine, action->node);
        lookup_start(&engine->host, action, on_looked_up, engine);
        break;
    case ACTION_FORGET:
        if (engine->host.cache)
            run_cache_forget(engine->host.cache, action->node, action->key, action->reason);
        break;
    case ACTION_GROW:
        grow(engine, action->node);
        break;
    case ACTION_FIT:
        lander_fit(engine->lander, action);
        break;
    case ACTION_LAND:
        if (commit(engine))
            lander_land(engine->lander, action);
        else
            tell(engine, (struct core_input){INPUT_LANDED, .landed.failed = true});
        break;
    case ACTION_DELIVER:
        delivery_start(&engine->host, action, on_merged, engine);
        break;
    }
}

static void on_journal_failure(void *engine, const GError *error) {
    halt(engine, NULL, g_error_copy(error));
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct engine *engine = data;
    struct signalfd_siginfo received;
    if (read(fd, &received, sizeof received) != sizeof received)
        return G_SOURCE_CONTINUE;
    g_autofree char *reason = g_strdup_printf("cancelled by SIG%s", sigabbrev_np((int)received.ssi_signo));
    engine->signal = engine->signal ?: (int)received.ssi_signo;
    engine->is_forced = relay_count_signal(&engine->signals, &received) > 1;
    halt(engine, reason, NULL);
    if (engine->is_forced)
        stop_jobs(engine, engine->halt_reason);
    return G_SOURCE_CONTINUE;
}

static gboolean on_timeout(void *data) {
    struct engine *engine = data;
    g_autofree char *reason = g_strdup_printf("the run reached its time limit of %s",
                                              duration_format(engine->host.plan->timeout).text);
    tell(engine, (struct core_input){INPUT_HALT, .halt = {reason, true, false}});
    return G_SOURCE_REMOVE;
}

static gboolean ring(GSource *alarm, GSourceFunc callback, void *data) {
    g_source_set_ready_time(alarm, -1);
    return !callback || callback(data);
}

/* Wakes the loop at `time`, if that is not 0. `callback` may be NULL. */
static GSource *alarm_new(gint64 time, GSourceFunc callback, void *data) {
    static GSourceFuncs functions = {.dispatch = ring};
    GSource *alarm = g_source_new(&functions, sizeof *alarm);
    g_source_set_callback(alarm, callback, data, NULL);
    g_source_set_ready_time(alarm, time ?: -1);
    g_source_attach(alarm, NULL);
    return alarm;
}

/* Sets *has_answer if one has just come. */
static bool awaits_person(struct engine *engine, bool *has_answer) {
    if (!engine->inbox_timer || engine->halt_reason)
        return false;
    *has_answer = read_inbox(engine);
    return *has_answer || (engine->is_asking && *engine->is_asking);
}

static void loop(struct engine *engine, GSource *alarm) {
    for (gint64 now = g_get_monotonic_time(), polled = now;; now = g_get_monotonic_time()) {
        struct action action;
        bool is_busy = core_next(engine->core, now, &action);
        if (is_busy)
            perform(engine, &action);
        else if (core_is_done(engine->core) && !awaits_person(engine, &is_busy))
            return;
        if (is_busy && now < polled + MAX_BUSY_TIME)
            continue;
        g_source_set_ready_time(alarm, core_wake_time(engine->core) ?: -1);
        g_main_context_iteration(NULL, !is_busy);
        polled = g_get_monotonic_time();
    }
}

static void run_core(struct engine *engine) {
    const struct job_host *host = &engine->host;
    g_auto(Descriptor) signals = signals_open();
    guint watch = g_unix_fd_add_full(G_PRIORITY_HIGH, signals, G_IO_IN, on_signal, engine, NULL);
    g_autoptr(GSource) limit =
        alarm_new(host->plan->timeout ? g_get_monotonic_time() + host->plan->timeout : 0, on_timeout, engine);
    g_autoptr(GSource) alarm = alarm_new(0, NULL, NULL);
    host->recorder->on_failure = on_journal_failure;
    host->recorder->failure_data = engine;
    on_signal(signals, G_IO_IN, engine); /* one may have come while the run was being set up */
    GError *error = NULL;
    G_GNUC_UNUSED g_auto(Descriptor) lock =
        plan_lock_take(host->plan, host->folder, host->recorder, &engine->halt_reason, &error);
    if (error)
        halt(engine, NULL, error);
    loop(engine, alarm);
    g_source_destroy(limit);
    g_source_destroy(alarm);
    g_source_remove(watch);
    g_clear_handle_id(&engine->inbox_timer, g_source_remove);
    host->recorder->on_failure = NULL;
    g_clear_pointer(&engine->host.cache, run_cache_close);
}

static void learn(void *core, const struct event *attempt_finished) {
    core_learn(core, attempt_finished);
}

static void tell_of_lacks(const struct job_host *host) {
    g_autofree char *lacks = host->project && host->plan->has_agents && !host->remote && !host->recording
                                 ? sandbox_describe_lacks(host->project->sandbox)
                                 : NULL;
    g_autofree char *text = lacks ? text_one_line(lacks, MAX_NOTICE_SIZE) : NULL;
    if (text)
        record(host->recorder, &(struct event){.type = EVENT_NOTICE, .notice.text = text});
}

static void run_nodes(struct engine *engine, const struct run_options *options) {
    struct job_host *host = &engine->host;
    if (host->project)
        landing_recover(host);
    gint64 seq_at_start = host->recorder->state->seq;
    capacity_share_out(&engine->config, options->jobs);
    g_autofree gint64 *durations = capacity_durations(&engine->config, host->folder);
    engine->config.durations = durations;
    engine->core = core_new(&engine->config);
    if (host->plan->fleet.routing == ROUTING_ADAPTIVE)
        history_attempts(host->folder, learn, engine->core);
    host->cache = engine->config.has_cache
                      ? run_cache_open(host->plan, host->folder, host->recorder, options->no_cache)
                      : NULL;
    host->archive_inputs = host->project && !host->recording ? archive_inputs_new() : NULL;
    host->input_guard = host->project && !host->recording ? input_guard_new() : NULL;
    host->base_runs = host->project && host->plan->has_agents ? base_runs_new() : NULL;
    tell_of_lacks(host);
    if (host->plan->land == LAND_BRANCHES && host->project && !host->recording)
        delivery_tell_of_uncommitted(host);
    engine->lander = lander_new(host, on_merged, engine);
    run_core(engine);
    g_clear_pointer(&engine->lander, lander_free);
    g_clear_pointer(&host->base_runs, base_runs_free);
    g_clear_pointer(&host->archive_inputs, archive_inputs_free);
    g_clear_pointer(&host->input_guard, input_guard_free);
    recorder_commit(host->recorder, engine->fault ? NULL : &engine->fault);
    if (host->project)
        landing_write_patch(host, seq_at_start, engine->fault ? NULL : &engine->fault);
}

static bool open_project(struct job_host *host, GError **error) {
    g_autofree char *store = g_build_filename(host->folder->root, STORE_FOLDER, NULL);
    if (host->plan->land == LAND_BRANCHES && host->plan->has_workspaces && !host->recording &&
        !json_text(host->recorder->state->request, "base"))
        return fail(error, "branches need a commit to start from" HINT "commit the project, then resume");
    return land_recover(store, error) &&
           ((!host->plan->has_workspaces && !host->recorder->state->changes->len) ||
            checkouts_open(host, host->recording ? recording_state(host->recording)->changes : NULL, error));
}

static void record_ending(struct engine *engine, const json_t *only) {
    const struct core_config *config = &engine->config;
    g_autofree char *why = NULL;
    if (config->recorded && !engine->halt_reason)
        replay_compare(config->recorded, config->state, config->sink);
    enum status unfinished = engine->signal ? STATUS_CANCELLED : STATUS_FAILED;
    enum status status =
        engine->halt_reason ? unfinished : conclude_run(config->plan, only, config->state, &why);
    record_event(engine, &(struct event){.type = EVENT_RUN_FINISHED,
                                         .run_finished = {.status = status,
                                                          .reason = engine->halt_reason ?: why,
                                                          .duration = config->state->duration}});
    recorder_commit(engine->host.recorder, engine->fault ? NULL : &engine->fault);
}

bool engine_run(struct plan *plan, const struct plan_request *request, const struct run_folder *folder,
                struct recorder *recorder, const struct run_options *options, int *signal, GError **error) {
    g_autoptr(GHashTable) executions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) secret_outputs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) locks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct need_source needs = {recorder->state, secret_outputs, scripts_digest};
    struct engine engine = {
        .host = {.plan = plan,
                 .folder = folder,
                 .recorder = recorder,
                 .needs = &needs,
                 .listener = {on_job_done, on_provider_fault, halt, &engine},
                 .locks = locks,
                 .recording = options->recording},
        .config = {.plan = plan,
                   .state = recorder->state,
                   .sink = {record_event, &engine},
                   .needs = &needs,
                   .fail_fast = options->fail_fast,
                   .has_cache = plan->has_inputs,
                   .recorded = options->recording ? recording_state(options->recording) : NULL,
                   .seed = g_random_int()},
        .executions = executions,
        .is_asking = options->is_asking};
    supervisor_sweep(json_text(recorder->state->request, "mark"));
    g_auto(GStrv) sweeper = launcher_sweeper(plan->fleet.launcher, folder->id);
    if (recorder->state->seq)
        launcher_sweep(sweeper);
    engine.host.supervisor = supervisor_new(sweeper, error);
    if (!engine.host.supervisor)
        return false;
    engine.host.remote = plan->fleet.launcher ? remote_new(request) : NULL;
    bool begun =
        begin_run(plan, request, options, supervisor_tag(engine.host.supervisor), folder, recorder, error);
    if (begun && open_project(&engine.host, &engine.fault))
        run_nodes(&engine, options);
    else
        engine.halt_reason = CANNOT_GO_ON;
    supervisor_free(engine.host.supervisor, engine.is_forced ? 0 : PROCESS_GRACE);
    checkouts_close(&engine.host);
    if (engine.host.remote && remote_free(engine.host.remote))
        launcher_sweep(sweeper);
    if (begun)
        record_ending(&engine, request->only);
    g_clear_pointer(&engine.core, core_free);
    *signal = engine.signal;
    if (engine.fault)
        g_propagate_error(error, engine.fault);
    return begun && !engine.fault;
}
