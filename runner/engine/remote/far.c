#include "runner/engine/remote/far.h"

#include "runner/engine/attempt.h"
#include "runner/store/files.h"
#include "spec/plan/expand.h"
#include "spec/plan/secrets.h"
#include "spec/version.h"

#include <glib-unix.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct far {
    struct run run; /* first, so that the pipeline's callbacks lead here */
    struct arena *arena;
    const json_t *job;
    char **environment; /* the coordinator's */
    struct probe probe;
    gint64 events;
    bool is_over, was_signalled;
    struct problem problem;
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
    say(FAR_ALIVE, "");
    return G_SOURCE_CONTINUE;
}

static void pass_on(void *data, G_GNUC_UNUSED const struct run_state *state, const struct event *event) {
    if (event->type == EVENT_ATTEMPT_FINISHED) /* the coordinator records that, from the result */
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    event_encode(event, line);
    say(FAR_EVENT, line->str);
    ((struct far *)data)->events++;
}

/* Nothing follows the job until we have spoken, so reading in blocks takes no byte that is not the job's. */
static json_t *read_job(void) {
    g_autoptr(GString) text = g_string_new(NULL);
    char block[64 << 10];
    for (ssize_t size; !(text->len && text->str[text->len - 1] == '\n') &&
                       (size = read(STDIN_FILENO, block, sizeof block)) > 0;)
        g_string_append_len(text, block, size);
    return json_read(text->str, text->len, 2 * JSON_DEPTH_LIMIT);
}

static const char *bytes_of(const struct far *far, const json_t *object, const char *key) {
    return json_text(object, key) ? arena_take(far->arena, g_strcompress(json_text(object, key))) : NULL;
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
static void take_variables(struct far *far) {
    const json_t *variables = json_object_get(far->job, "env");
    far->environment = ARENA_NEW(far->arena, char *, json_array_size(variables) + 1);
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *entry = far->environment[i] = (char *)arena_take(
            far->arena, g_strcompress(json_string_value(json_array_get(variables, i)) ?: ""));
        g_autofree char *name = g_strndup(entry, strcspn(entry, "="));
        if (*name && entry[strlen(name)] && !is_of_one_machine(name))
            setenv(name, entry + strlen(name) + 1, false);
    }
}

static bool settle_in(struct far *far, GError **error) {
    if (g_strcmp0(json_text(far->job, "fleetrun"), FLEETRUN_VERSION) != 0)
        return fail(error,
                    far->job ? "fleetrun on %s is of another version" HINT "install the same one there"
                             : "fleetrun on %s got no job" HINT
                               "the launcher must pass stdin on, as `docker run -i` does",
                    g_get_host_name());
    far->run.folder =
        arena_adopt(far->arena, store_run(bytes_of(far, far->job, "root"), json_text(far->job, "run")),
                    (GDestroyNotify)run_folder_free);
    take_variables(far);
    return (store_has_begun(far->run.folder) && chdir(bytes_of(far, far->job, "here")) == 0 &&
            files_make_parent(bytes_of(far, far->job, "record"), NULL) &&
            access(far->run.folder->path, W_OK) == 0) ||
           fail(error,
                "%s cannot write this run's folder, %s" HINT
                "the project must be on a shared file system, at the same path",
                g_get_host_name(), far->run.folder->path);
}

/* The events keep their numbers, though most of the run's are not among them. */
static bool apply_history(struct far *far, GError **error) {
    struct run_state *state = far->run.recorder->state;
    const json_t *events = json_object_get(far->job, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        struct event event;
        bool is_event = event_decode(json_array_get(events, i), &event);
        state->seq = is_event ? event.seq - 1 : 0;
        if (!is_event || !state_apply(state, &event))
            return fail(error, "the job's events are damaged");
    }
    state->seq = json_count(far->job, "seq");
    const char *id;
    json_t *output;
    json_object_foreach(json_object_get(far->job, "secret_outputs"), id, output)
        g_hash_table_insert(far->run.needs.secret_outputs, (void *)id, g_strdup(json_string_value(output)));
    return true;
}

static void grow_plan(struct run *run, const json_t *ids) {
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const struct node *node = plan_find(run->plan, json_string_value(json_array_get(ids, i)));
        g_autofree char *answer =
            node && node->expansion ? state_output(run->state, run_node_state(run, node)->attempt) : NULL;
        if (node)
            g_free(answer ? plan_expand(run->plan, node, answer) : needs_grow(run->plan, node, &run->needs));
    }
}

static bool load_plan(struct far *far, GError **error) {
    const json_t *given = json_object_get(far->job, "plan"), *bound = json_object_get(given, "bounds");
    struct plan_bounds bounds = {.project = bytes_of(far, bound, "project"),
                                 .fleet = bytes_of(far, bound, "fleet")};
    struct plan_request request = {.path = bytes_of(far, given, "path"),
                                   .fleet = bytes_of(far, given, "fleet"),
                                   .params = json_object_get(given, "params"),
                                   .elsewhere = {.globbed = json_object_get(given, "globs"),
                                                 .texts = json_object_get(given, "texts"),
                                                 .environment = far->environment},
                                   .bounds = bound ? arena_copy(far->arena, &bounds, sizeof bounds) : NULL};
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct run *run = &far->run;
    run->plan = arena_adopt(far->arena, plan_load(&request, diagnostics), (GDestroyNotify)plan_free);
    g_autofree char *why = run->plan ? NULL : diagnostics_first(diagnostics);
    if (!run->plan)
        return fail(error, "the plan does not load on %s: %s", g_get_host_name(), why);
    run->recorder->mask = arena_adopt(far->arena, secrets_mask(run->plan), (GDestroyNotify)mask_free);
    run->plan->fleet.launcher = NULL;
    grow_plan(run, json_object_get(given, "grown"));
    return plan_find(run->plan, json_text(far->job, "node")) ||
           fail(error, "on %s the plan does not give this node", g_get_host_name());
}

static GPtrArray *changes_named(const struct far *far, const json_t *seqs) {
    GPtrArray *changes = arena_adopt(far->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < json_array_size(seqs); i++)
        g_ptr_array_add(changes, state_change(far->run.state, json_integer_value(json_array_get(seqs, i))));
    return changes;
}

static void after_recheck(void *data, G_GNUC_UNUSED const struct node *node, struct problem problem) {
    struct far *far = data;
    far->problem = (struct problem){problem.code, arena_string(far->arena, problem.message), problem.cause};
    far->is_over = true;
}

static void after_attempt(struct run *run, const struct node *node) {
    after_recheck(run, node, run_node_state(run, node)->attempt->problem);
}

static void begin_attempt(struct far *far, const struct node *node) {
    struct run *run = &far->run;
    const json_t *probe = json_object_get(far->job, "probe");
    GPtrArray *layers = changes_named(far, json_object_get(far->job, "layers"));
    gint64 assignment = json_count(far->job, "assignment");
    far->probe = (struct probe){(int)json_count(probe, "number"),
                                (int)json_count(probe, "check"),
                                layers,
                                changes_named(far, json_object_get(probe, "absent")),
                                {""}};
    if (probe)
        attempt_probe(run, node, &far->probe, after_recheck, far);
    else if (json_flag(far->job, "recheck"))
        attempt_recheck(run, node, layers, NULL, after_recheck, far);
    else
        attempt_take_over(run, node, assignment ? &node->assignments[assignment - 1] : NULL, layers,
                          after_attempt);
}

static gboolean on_input(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    bool is_orphaned = read(fd, &(char){0}, 1) != 1;
    run_halt(data, "stopped", is_orphaned ? 0 : PROCESS_GRACE);
    return is_orphaned ? G_SOURCE_REMOVE : G_SOURCE_CONTINUE;
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct far *far = data;
    far->was_signalled |= read(fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0;
    if (far->was_signalled)
        run_halt(&far->run, "stopped", PROCESS_GRACE);
    return G_SOURCE_CONTINUE;
}

/* A scheduler that ends a job signals all in it, and a command may answer that with any status. So an attempt
 * during which we were signalled has no result. */
static bool write_result(struct far *far, const struct node *node, GError **error) {
    const char *secret = run_node_state(&far->run, node)->attempt->masked
                             ? g_hash_table_lookup(far->run.needs.secret_outputs, node->id)
                             : NULL;
    if (secret)
        say_text(FAR_SECRET, secret);
    g_autofree char *masked = mask_text(far->run.recorder->mask, far->problem.message);
    g_autoptr(GString) result = g_string_new("{");
    json_put_count(result, "events", far->events);
    json_put_text(result, "code", error_names[far->was_signalled ? ERROR_ABORTED : far->problem.code]);
    json_put_text(result, "message", masked ?: far->problem.message);
    json_put_text(result, "cause", provider_fault_names[far->problem.cause]);
    json_put_text(result, "failure", far->probe.failure.hex);
    json_put_raw(result, "satisfied",
                 run_node_state(&far->run, node)->attempt->passed_at_baseline ? "true" : "false");
    g_string_append_c(result, '}');
    return g_file_set_contents_full(bytes_of(far, far->job, "record"), result->str, (gssize)result->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

static bool carry_out(struct far *far, GError **error) {
    struct run *run = &far->run;
    const struct node *node = plan_find(run->plan, json_text(far->job, "node"));
    sigset_t stopping = engine_stopping_signals();
    engine_hold_signals();
    run->supervisor = supervisor_new(NULL, error);
    if (!run->supervisor)
        return false;
    g_auto(Descriptor) signals = signalfd(-1, &stopping, SFD_CLOEXEC | SFD_NONBLOCK);
    g_unix_fd_add_full(G_PRIORITY_HIGH, signals, G_IO_IN, on_signal, far, NULL);
    g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_input, run);
    g_timeout_add_seconds(FAR_ALIVE_SECONDS, show_life, NULL);
    bool has_workspaces = node->isolated || json_object_get(far->job, "probe") ||
                          json_array_size(json_object_get(far->job, "layers")) ||
                          run_node_state(run, node)->attempt->change;
    far->is_over = has_workspaces && !run_open_project(run, &run->fault);
    if (!far->is_over)
        begin_attempt(far, node);
    while (!far->is_over)
        g_main_context_iteration(NULL, true);
    supervisor_free(run->supervisor, PROCESS_GRACE);
    g_clear_pointer(&run->project, project_free);
    on_signal(signals, G_IO_IN, far);
    g_free(run->halt_reason);
    if (run->fault)
        g_propagate_prefixed_error(error, run->fault, "on %s: ", g_get_host_name());
    return !run->fault && write_result(far, node, error);
}

int far_main(G_GNUC_UNUSED int argc, G_GNUC_UNUSED char **argv) {
    g_autoptr(json_t) job = read_job();
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Recorder) recorder = recorder_new_unsaved();
    g_autoptr(GHashTable) attempts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) outputs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GError) error = NULL;
    struct far far = {.run = {.options = &(struct run_options){0},
                              .recorder = recorder,
                              .state = recorder->state,
                              .attempts = attempts,
                              .needs = {recorder->state, outputs}},
                      .arena = arena,
                      .job = job};
    recorder->observer = (struct observer){.on_event = pass_on, .data = &far};
    show_life(NULL);
    if (settle_in(&far, &error) && apply_history(&far, &error) && load_plan(&far, &error) &&
        carry_out(&far, &error))
        return 0;
    say_text(FAR_REFUSAL, error->message);
    return 1;
}
