#include "runner/job/remote/worker.h"

#include "runner/core/growth.h"
#include "runner/job/checkout.h"
#include "runner/job/checks/base_runs.h"
#include "runner/job/executor.h"
#include "runner/process/signals.h"
#include "runner/store/files.h"
#include "spec/plan/expansion.h"
#include "spec/plan/secrets.h"
#include "spec/version.h"

#include <glib-unix.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct worker {
    struct job_host host;
    struct arena *arena;
    const json_t *request;
    char **environment; /* the coordinator's */
    struct job job;
    struct execution *execution; /* NULL once it is over */
    struct job_result result;
    gint64 events;
    bool was_signalled;
    GError *fault;
};

static void say(const char *word, const char *rest) {
    g_autofree char *line = g_strconcat(word, rest, "\n", NULL);
    files_write_all(STDOUT_FILENO, line, strlen(line), "stdout", NULL);
}

static void say_text(const char *word, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) quoted = g_string_new(NULL);
    json_put_text(quoted, NULL, valid);
    say(word, quoted->str);
}

static gboolean show_life(G_GNUC_UNUSED void *unused) {
    say(REMOTE_ALIVE, "");
    return G_SOURCE_CONTINUE;
}

static void pass_on(void *data, G_GNUC_UNUSED const struct run_state *state, const struct event *event) {
    if (event->type == EVENT_ATTEMPT_FINISHED) /* the coordinator records that, from the result */
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    event_encode(event, line);
    say(REMOTE_EVENT, line->str);
    ((struct worker *)data)->events++;
}

/* Nothing follows the job until we have spoken, so reading in blocks takes no byte that is not the job's. */
static json_t *read_request(void) {
    g_autoptr(GString) text = g_string_new(NULL);
    char block[64 << 10];
    for (ssize_t size; !(text->len && text->str[text->len - 1] == '\n') &&
                       (size = read(STDIN_FILENO, block, sizeof block)) > 0;)
        g_string_append_len(text, block, size);
    return json_read(text->str, text->len, 2 * JSON_DEPTH_LIMIT);
}

static const char *bytes_of(const struct worker *worker, const json_t *object, const char *key) {
    return json_text(object, key) ? arena_take(worker->arena, g_strcompress(json_text(object, key))) : NULL;
}

/* Their absence here means something too: a step with no GPU has no CUDA_VISIBLE_DEVICES. */
static bool is_of_one_machine(const char *name) {
    static const char *const globs[] = {"SLURM_*",          "*_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                        "ZE_AFFINITY_MASK", "SSH_AUTH_SOCK",     "DISPLAY",
                                        "XDG_RUNTIME_DIR"};
    for (size_t i = 0; i < G_N_ELEMENTS(globs); i++)
        if (g_pattern_match_simple(globs[i], name))
            return true;
    return false;
}

/* What this machine sets for itself, such as PATH and HOME, stands. */
static void take_variables(struct worker *worker) {
    const json_t *variables = json_object_get(worker->request, "env");
    worker->environment = ARENA_NEW(worker->arena, char *, json_array_size(variables) + 1);
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *entry = worker->environment[i] = (char *)arena_take(
            worker->arena, g_strcompress(json_string_value(json_array_get(variables, i)) ?: ""));
        g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
        if (*name && entry[strlen(name)] && !is_of_one_machine(name))
            setenv(name, entry + strlen(name) + 1, false);
    }
}

static bool settle_in(struct worker *worker, GError **error) {
    if (g_strcmp0(json_text(worker->request, "fleetrun"), FLEETRUN_VERSION) != 0)
        return fail(error,
                    worker->request ? "fleetrun on %s is of another version" HINT "install the same one there"
                                    : "fleetrun on %s got no job" HINT
                                      "the launcher must pass stdin on, as `docker run -i` does",
                    g_get_host_name());
    worker->host.folder =
        arena_adopt(worker->arena,
                    store_run(bytes_of(worker, worker->request, "root"), json_text(worker->request, "run")),
                    (GDestroyNotify)run_folder_free);
    take_variables(worker);
    return (store_has_begun(worker->host.folder) && chdir(bytes_of(worker, worker->request, "here")) == 0 &&
            files_make_parent(bytes_of(worker, worker->request, "record"), NULL) &&
            access(worker->host.folder->path, W_OK) == 0) ||
           fail(error,
                "%s cannot write this run's folder, %s" HINT
                "the project must be on a shared file system, at the same path",
                g_get_host_name(), worker->host.folder->path);
}

/* The events keep their numbers, though most of the run's are not among them. */
static bool apply_history(struct worker *worker, GError **error) {
    struct run_state *state = worker->host.recorder->state;
    const json_t *events = json_object_get(worker->request, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        struct event event;
        bool is_event = event_decode(json_array_get(events, i), &event);
        state->seq = is_event ? event.seq - 1 : 0;
        if (!is_event || !state_apply(state, &event))
            return fail(error, "the job's events are damaged");
    }
    state->seq = json_count(worker->request, "seq");
    const char *id;
    json_t *output;
    json_object_foreach(json_object_get(worker->request, "secret_outputs"), id, output) g_hash_table_insert(
        worker->host.needs->secret_outputs, (void *)id, g_strdup(json_string_value(output)));
    return true;
}

static void grow_plan(const struct job_host *host, const json_t *ids) {
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const struct node *node = plan_find(host->plan, json_string_value(json_array_get(ids, i)));
        if (node)
            g_free(growth_apply(host->plan, node, host->needs));
    }
}

/* The coordinator has searched the project, so only this machine's own variables are left to judge. */
static struct mask *mask_of(const struct worker *worker) {
    g_autoptr(Secrets) own = secrets_new(worker->host.plan);
    for (char **entry = environ; *entry; entry++)
        if (!g_strv_contains((const char *const *)worker->environment, *entry))
            secrets_add_entry(own, *entry);
    struct mask *mask = secrets_to_mask(own);
    const json_t *given = json_object_get(worker->request, "secrets");
    for (size_t i = 0; i < json_array_size(given); i++) {
        g_autofree char *secret = g_strcompress(json_string_value(json_array_get(given, i)) ?: "");
        mask_add(&mask, secret);
    }
    return mask;
}

static bool load_plan(struct worker *worker, GError **error) {
    const json_t *given = json_object_get(worker->request, "plan"), *bound = json_object_get(given, "bounds");
    struct plan_bounds bounds = {.project = bytes_of(worker, bound, "project"),
                                 .fleet = bytes_of(worker, bound, "fleet")};
    struct plan_request request = {.path = bytes_of(worker, given, "path"),
                                   .fleet = bytes_of(worker, given, "fleet"),
                                   .params = json_object_get(given, "params"),
                                   .elsewhere = {.globbed = json_object_get(given, "globs"),
                                                 .texts = json_object_get(given, "texts"),
                                                 .environment = worker->environment},
                                   .bounds =
                                       bound ? arena_copy(worker->arena, &bounds, sizeof bounds) : NULL};
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct job_host *host = &worker->host;
    host->plan = arena_adopt(worker->arena, plan_load(&request, diagnostics), (GDestroyNotify)plan_free);
    g_autofree char *why = host->plan ? NULL : diagnostics_first(diagnostics);
    if (!host->plan)
        return fail(error, "the plan does not load on %s: %s", g_get_host_name(), why);
    host->recorder->mask = arena_adopt(worker->arena, mask_of(worker), (GDestroyNotify)mask_free);
    host->plan->fleet.launcher = NULL;
    grow_plan(host, json_object_get(given, "grown"));
    return plan_find(host->plan, json_text(worker->request, "node")) ||
           fail(error, "on %s the plan does not give this node", g_get_host_name());
}

static GPtrArray *changes_named(const struct worker *worker, const json_t *seqs) {
    return arena_adopt(worker->arena, state_changes(worker->host.recorder->state, seqs),
                       (GDestroyNotify)g_ptr_array_unref);
}

static void on_done(void *data, G_GNUC_UNUSED const struct job *job, const struct job_result *result) {
    struct worker *worker = data;
    worker->result = *result;
    worker->result.problem.message = arena_string(worker->arena, result->problem.message);
    worker->execution = NULL;
}

/* The coordinator hears of it from the event. */
static void on_provider_fault(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const struct job *job,
                              G_GNUC_UNUSED const struct event *fault) {
}

static void stop(const struct worker *worker, gint64 grace) {
    if (worker->execution)
        execution_stop(worker->execution, "stopped", grace);
}

static void on_halt(void *data, G_GNUC_UNUSED const char *reason, GError *fault) {
    struct worker *worker = data;
    if (fault)
        g_propagate_error(worker->fault ? NULL : &worker->fault, fault);
    stop(worker, PROCESS_GRACE);
}

static void read_job(struct worker *worker) {
    const json_t *probe = json_object_get(worker->request, "probe");
    const struct node *node = plan_find(worker->host.plan, json_text(worker->request, "node"));
    gint64 assignment = json_count(worker->request, "assignment");
    worker->job = (struct job){.kind = (enum job_kind)json_count(worker->request, "kind"),
                               .node = node,
                               .attempt = state_node(worker->host.recorder->state, node->id)->attempt,
                               .layers = changes_named(worker, json_object_get(worker->request, "layers")),
                               .assignment = assignment ? &node->assignments[assignment - 1] : NULL,
                               .is_unconfined = json_flag(worker->request, "unconfined"),
                               .probe = {(int)json_count(probe, "number"), (int)json_count(probe, "check"),
                                         changes_named(worker, json_object_get(probe, "absent"))}};
}

static gboolean on_input(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    bool is_orphaned = read(fd, &(char){0}, 1) != 1;
    stop(data, is_orphaned ? 0 : PROCESS_GRACE);
    return is_orphaned ? G_SOURCE_REMOVE : G_SOURCE_CONTINUE;
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct worker *worker = data;
    worker->was_signalled |= read(fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0;
    if (worker->was_signalled)
        stop(worker, PROCESS_GRACE);
    return G_SOURCE_CONTINUE;
}

/* A scheduler that ends a job signals all in it, and a command may answer that with any status. So an attempt
 * during which we were signalled has no result. */
static bool write_result(const struct worker *worker, GError **error) {
    const struct attempt_state *attempt = worker->job.attempt;
    struct problem problem = worker->result.problem;
    const char *secret = attempt->masked
                             ? g_hash_table_lookup(worker->host.needs->secret_outputs, worker->job.node->id)
                             : NULL;
    if (secret)
        say_text(REMOTE_SECRET, secret);
    g_autofree char *masked = mask_text(worker->host.recorder->mask, problem.message);
    g_autoptr(GString) result = g_string_new("{");
    json_put_count(result, "events", worker->events);
    json_put_text(result, "code", error_names[worker->was_signalled ? ERROR_ABORTED : problem.code]);
    json_put_text(result, "message", masked ?: problem.message);
    json_put_text(result, "cause", provider_fault_names[problem.cause]);
    json_put_text(result, "failure", worker->result.failure.hex);
    json_put_raw(result, "satisfied", attempt->passed_at_baseline ? "true" : "false");
    g_string_append_c(result, '}');
    return g_file_set_contents_full(bytes_of(worker, worker->request, "record"), result->str,
                                    (gssize)result->len, G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

static bool carry_out(struct worker *worker, GError **error) {
    struct job_host *host = &worker->host;
    g_auto(Descriptor) signals = signals_open();
    host->supervisor = supervisor_new(NULL, error);
    if (!host->supervisor)
        return false;
    g_unix_fd_add_full(G_PRIORITY_HIGH, signals, G_IO_IN, on_signal, worker, NULL);
    g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_input, worker);
    g_timeout_add_seconds(REMOTE_ALIVE_SECONDS, show_life, NULL);
    read_job(worker);
    bool may_judge = host->plan->has_agents &&
                     (worker->job.node->prompt || worker->job.node->n_needs || !job_is_attempt(&worker->job));
    host->base_runs =
        may_judge ? arena_adopt(worker->arena, base_runs_new(), (GDestroyNotify)base_runs_free) : NULL;
    if (!(job_has_workspace(&worker->job) || (may_judge && host->recorder->state->landable->len)) ||
        checkouts_open(host, NULL, &worker->fault))
        executor_run(&local_executor, worker->execution = execution_new(host, &worker->job));
    while (worker->execution)
        g_main_context_iteration(NULL, true);
    supervisor_free(host->supervisor, PROCESS_GRACE);
    checkouts_close(host);
    on_signal(signals, G_IO_IN, worker);
    if (worker->fault)
        g_propagate_prefixed_error(error, worker->fault, "on %s: ", g_get_host_name());
    return !worker->fault && write_result(worker, error);
}

int remote_worker_main(G_GNUC_UNUSED int argc, G_GNUC_UNUSED char **argv) {
    g_autoptr(json_t) request = read_request();
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Recorder) recorder = recorder_new_unsaved();
    g_autoptr(GHashTable) outputs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GError) error = NULL;
    struct worker worker = {
        .host = {.recorder = recorder,
                 .needs = &(struct need_source){.state = recorder->state, .secret_outputs = outputs},
                 .listener = {on_done, on_provider_fault, on_halt, &worker}},
        .arena = arena,
        .request = request};
    recorder->observer = (struct observer){.on_event = pass_on, .data = &worker};
    show_life(NULL);
    if (settle_in(&worker, &error) && apply_history(&worker, &error) && load_plan(&worker, &error) &&
        carry_out(&worker, &error))
        return 0;
    say_text(REMOTE_REFUSAL, error->message);
    return 1;
}
