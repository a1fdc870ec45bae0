#include "runner/engine/attempt.h"

#include "runner/engine/begin.h"
#include "runner/engine/ledger.h"
#include "runner/engine/recording.h"
#include "runner/engine/remote/job.h"
#include "runner/engine/remote/launcher.h"
#include "runner/process/lanes.h"
#include "runner/process/relay.h"
#include "runner/store/files.h"
#include "runner/store/history.h"
#include "runner/tree/land.h"
#include "spec/text/failure.h"
#include "spec/text/quantity.h"
#include "verify/conclusion.h"

#include <glib-unix.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Guesses for nodes with no history. Only their proportion matters. */
#define COMMAND_DURATION G_TIME_SPAN_SECOND
#define AGENT_DURATION G_TIME_SPAN_MINUTE

static void follow_schedule(struct run *run) {
    for (struct schedule_decision next; (next = schedule_next(run->schedule)).action != SCHEDULE_WAIT;) {
        const struct node *node = &run->plan->nodes[next.task];
        if (next.action == SCHEDULE_START)
            task_start(run, node);
        else if (next.action == SCHEDULE_SKIP)
            task_skip(run, node);
        else
            task_cancel(run, node);
    }
}

static void run_advance(void *data) {
    struct run *run = data;
    do
        follow_schedule(run);
    while (staffing_wake(run->staffing) || revision_advance(run));
}

void run_halt(struct run *run, const char *reason, gint64 grace) {
    run->halt_reason = run->halt_reason ?: g_strdup(reason);
    GHashTableIter attempts;
    g_hash_table_iter_init(&attempts, run->attempts);
    for (void *attempt; g_hash_table_iter_next(&attempts, &attempt, NULL);)
        attempt_stop(attempt, grace);
    if (!run->schedule)
        return;
    schedule_halt(run->schedule);
    g_autoptr(GList) timers = g_hash_table_get_values(run->sleepers);
    for (const GList *timer = timers; timer; timer = timer->next)
        g_source_remove(GPOINTER_TO_UINT(timer->data));
}

void run_fault(struct run *run, GError *error) {
    if (run->fault) {
        g_error_free(error);
        return;
    }
    run->fault = error;
    run_halt(run, "fleetrun could not go on", PROCESS_GRACE);
}

static void on_journal_failure(void *run, const GError *error) {
    run_fault(run, g_error_copy(error));
}

struct stopper {
    struct run *run;
    struct signal_count count;
};

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct stopper *stopper = data;
    struct run *run = stopper->run;
    struct signalfd_siginfo received;
    if (read(fd, &received, sizeof received) != sizeof received)
        return G_SOURCE_CONTINUE;
    g_autofree char *reason = g_strdup_printf("cancelled by SIG%s", sigabbrev_np((int)received.ssi_signo));
    run->forced = relay_count_signal(&stopper->count, &received) > 1;
    run_halt(run, reason, run->forced ? 0 : PROCESS_GRACE);
    run->signal = run->signal ?: (int)received.ssi_signo;
    return G_SOURCE_CONTINUE;
}

static gboolean on_run_timeout(void *data) {
    struct run *run = data;
    g_autofree char *reason =
        g_strdup_printf("the run reached its time limit of %s", duration_format(run->plan->timeout).text);
    run->timed_out = !run->halt_reason;
    run_halt(run, reason, PROCESS_GRACE);
    return G_SOURCE_REMOVE;
}

sigset_t engine_stopping_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void engine_hold_signals(void) {
    sigset_t signals = engine_stopping_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

struct estimates {
    const struct plan *plan;
    struct schedule_task *tasks;
};

static bool note_duration(void *data, const char *id, gint64 duration) {
    const struct estimates *estimates = data;
    const struct node *node = plan_find(estimates->plan, id);
    if (!node || estimates->tasks[node - estimates->plan->nodes].duration)
        return false;
    estimates->tasks[node - estimates->plan->nodes].duration = CLAMP(duration, 1, G_TIME_SPAN_DAY);
    return true;
}

static bool tasks_collide(const void *data, int a, int b) {
    const struct plan *plan = data;
    return nodes_are_exclusive(&plan->nodes[a], &plan->nodes[b]);
}

/* The caller frees the graph's tasks. */
static struct schedule_graph describe_graph(const struct run *run) {
    const struct plan *plan = run->plan;
    struct schedule_task *tasks = g_new0(struct schedule_task, (size_t)plan->n_nodes);
    if (run->jobs > 1 && plan->n_nodes > run->jobs)
        history_durations(run->folder, json_text(run->state->request, "plan"), plan->n_nodes, note_duration,
                          &(struct estimates){plan, tasks});
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[i];
        const struct node_state *state = run_node_state(run, node);
        gint64 guess = node->prompt ? AGENT_DURATION : COMMAND_DURATION;
        tasks[i] = (struct schedule_task){
            .needs = node->needs,
            .n_needs = node->n_needs,
            .duration = tasks[i].duration ?: guess,
            .done = state->status != STATUS_PENDING || node_is_reviewer(node),
            .is_exclusive = node->isolated && !node->trials && node->writes.count + node->outputs.count,
            .unmetered = node->kind == NODE_MATRIX || node->kind == NODE_TALLY ||
                         (run->agents_unmetered && node->prompt && (!node->baseline || state->baselined)),
            .persists = node->minds_failure || node->need_sets};
    }
    return (struct schedule_graph){tasks, plan->order, plan->n_nodes, run->jobs, tasks_collide, plan};
}

void run_grow(struct run *run) {
    struct schedule_graph graph = describe_graph(run);
    if (run->schedule)
        schedule_grow(run->schedule, &graph);
    else
        run->schedule = schedule_new(&graph);
    g_free((void *)graph.tasks);
}

static void share_out_slots(struct run *run) {
    const struct plan *plan = run->plan;
    gint64 most = plan->may_grow ? NODE_LIMIT : plan->n_nodes,
           slots = plan->may_grow ? AGENT_KINDS * DEFAULT_SLOTS : 0;
    gint64 usual = plan->fleet.launcher ? plan->fleet.launcher->slots : 0;
    gint64 jobs = MIN(run->options->jobs ?: plan->concurrency ?: usual ?: (gint64)g_get_num_processors(), most);
    run->agents_unmetered = !run->options->jobs && !plan->concurrency;
    for (guint i = 0; i < plan->fleet.agents->len; i++)
        slots += MIN(((const struct agent *)plan->fleet.agents->pdata[i])->slots, most);
    slots = run->agents_unmetered && plan->has_agents ? MIN(slots, most) : 0;
    int room = supervisor_make_room((int)(jobs + slots));
    run->jobs =
        (int)MAX(jobs * room / MAX(jobs + slots, 1), 1); /* where files are short, both give way alike */
    run->staffing = staffing_new(run, slots ? MAX(room - run->jobs, 1) : room);
}

static void record_ending(const struct run *run) {
    g_autofree char *why = NULL;
    enum status status = run->signal        ? STATUS_CANCELLED
                         : run->halt_reason ? STATUS_FAILED
                                            : conclude_run(run->plan, run->request->only, run->state, &why);
    record(run->recorder, &(struct event){.type = EVENT_RUN_FINISHED,
                                          .run_finished = {.status = status,
                                                           .reason = run->halt_reason ?: why,
                                                           .duration = run->state->duration}});
}

static void loop_until_done(struct run *run) {
    sigset_t stopping = engine_stopping_signals();
    int signals = signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK);
    struct stopper stopper = {.run = run};
    guint watch = g_unix_fd_add_full(G_PRIORITY_HIGH, signals, G_IO_IN, on_signal, &stopper, NULL);
    g_autoptr(GSource) limit = g_timeout_source_new(G_MAXUINT);
    g_source_set_callback(limit, on_run_timeout, run, NULL);
    g_source_set_ready_time(limit, run->plan->timeout ? g_get_monotonic_time() + run->plan->timeout : -1);
    g_source_attach(limit, NULL);
    on_signal(signals, G_IO_IN, &stopper); /* one may have come while the run was being set up */
    run->turn = turn_take(run);
    lanes_open(run_advance, run);
    for (run_advance(run); !schedule_done(run->schedule); run_advance(run))
        g_main_context_iteration(NULL, true);
    lanes_close();
    if (run->project)
        landing_start_last(run);
    while (run->project && !run->landed)
        g_main_context_iteration(NULL, true);
    g_source_destroy(limit);
    g_source_remove(watch);
    close(signals);
}

bool run_open_project(struct run *run, GError **error) {
    g_autofree char *store = g_build_filename(run->folder->root, STORE_FOLDER, NULL);
    g_autofree char *blobs = g_build_filename(run->folder->path, STORE_BLOBS, NULL);
    const struct recording *recording = run->options->recording;
    run->project =
        project_new(&(struct project_request){run->plan->project, store, blobs, run->recorder->mask,
                                              run->plan->fleet.policy.writable,
                                              recording ? recording_state(recording)->changes : NULL},
                    error);
    return run->project;
}

static bool open_project(struct run *run, GError **error) {
    g_autofree char *store = g_build_filename(run->folder->root, STORE_FOLDER, NULL);
    return land_recover(store, error) &&
           ((!run->plan->has_workspaces && !run->state->changes->len) || run_open_project(run, error));
}

static void run_nodes(struct run *run) {
    G_GNUC_UNUSED g_autoptr(GHashTable) attempts = run->attempts = g_hash_table_new(NULL, NULL);
    G_GNUC_UNUSED g_autoptr(GHashTable) sleepers = run->sleepers = g_hash_table_new(NULL, NULL);
    G_GNUC_UNUSED g_autoptr(GHashTable) outputs = run->needs.secret_outputs =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    G_GNUC_UNUSED g_autoptr(GHashTable) kept = run->kept_globs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    G_GNUC_UNUSED g_autoptr(GHashTable) stamps = run->input_stamps =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    G_GNUC_UNUSED g_autoptr(GPtrArray) rejecters = run->rejecters = g_ptr_array_new();
    run->needs.state = run->state;
    share_out_slots(run);
    run_grow(run);
    caching_open(run);
    run->recorder->on_failure = on_journal_failure;
    run->recorder->failure_data = run;
    loop_until_done(run);
    caching_close(run);
    descriptor_close(&run->turn);
    run->recorder->on_failure = NULL;
    recorder_commit(run->recorder, run->fault ? NULL : &run->fault);
    if (run->project)
        landing_write_patch(run, run->fault ? NULL : &run->fault);
    g_free(run->followers.marks);
    staffing_free(run->staffing);
    schedule_free(run->schedule);
}

bool engine_run(struct plan *plan, const struct plan_request *request, const struct run_folder *folder,
                struct recorder *recorder, const struct run_options *options, int *signal, GError **error) {
    struct run run = {.plan = plan,
                      .request = request,
                      .folder = folder,
                      .options = options,
                      .recorder = recorder,
                      .state = recorder->state};
    supervisor_sweep(json_text(run.state->request, "mark"));
    g_auto(GStrv) sweeper = launcher_sweeper(plan->fleet.launcher, folder->id);
    if (run.state->seq)
        launcher_sweep(sweeper);
    run.supervisor = supervisor_new(sweeper, error);
    if (!run.supervisor)
        return false;
    bool begun = begin_run(plan, request, options, supervisor_tag(run.supervisor), folder, recorder, error);
    if (begun && open_project(&run, &run.fault))
        run_nodes(&run);
    else if (begun)
        run.halt_reason = g_strdup("fleetrun could not go on");
    supervisor_free(run.supervisor, run.forced ? 0 : PROCESS_GRACE);
    g_clear_pointer(&run.project, project_free);
    g_clear_pointer(&run.job_index, job_index_free);
    if (run.may_have_left_jobs)
        launcher_sweep(sweeper);
    if (!begun)
        return false;
    if (options->recording && !run.halt_reason)
        recording_compare(options->recording, recorder);
    record_ending(&run);
    recorder_commit(recorder, run.fault ? NULL : &run.fault);
    g_free(run.halt_reason);
    *signal = run.signal;
    if (run.fault)
        g_propagate_error(error, run.fault);
    return !run.fault;
}
