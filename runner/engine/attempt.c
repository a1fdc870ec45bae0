#include "runner/engine/attempt.h"

#include "runner/process/workers.h"

#include <string.h>

void attempt_record(struct attempt *attempt, struct event *event) {
    event->node = attempt->node->id;
    event->attempt = attempt->state->index;
    record(attempt->run->recorder, event);
}

void attempt_fail(struct attempt *attempt, enum error_code code, const char *format, ...) {
    if (attempt->code)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    attempt->code = code;
    attempt->message = arena_take(attempt->arena, g_utf8_make_valid(message, -1));
}

void attempt_fault(struct attempt *attempt, GError *error) {
    attempt_fail(attempt, ERROR_ABORTED, "%s", error->message);
    run_fault(attempt->run, error);
}

struct log *attempt_log(struct attempt *attempt, const char *suffix) {
    char *path =
        store_attempt_file(attempt->run->folder, "logs", attempt->node->id, attempt->state->index, suffix);
    return arena_adopt(attempt->arena, log_new(path, attempt->run->recorder->mask), (GDestroyNotify)log_free);
}

void attempt_write_log(struct attempt *attempt, struct log *log, const char *bytes, size_t size) {
    GError *error = NULL;
    if (!log_write(log, bytes, size, &error))
        attempt_fault(attempt, error);
}

struct logged attempt_finish_log(struct attempt *attempt, struct log *log) {
    struct logged all;
    GError *error = NULL;
    if (!log_finish(log, &all, &error))
        attempt_fault(attempt, error);
    return all;
}

static void stage_prepare(struct attempt *attempt) {
    g_autoptr(GError) error = NULL;
    g_autofree char *dir =
        attempt->node->dir ? scope_text(&attempt->scope, attempt->node->dir, &error) : NULL;
    attempt->dir = attempt->run->plan->dir;
    if (dir)
        attempt->dir = arena_take(attempt->arena, g_canonicalize_filename(dir, attempt->dir));
    if (error)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", error->message);
    attempt_next(attempt);
}

static bool has_work_to_do(const struct attempt *attempt) {
    return !attempt->state->worked;
}

static void wait_for_disk(void *data) {
    struct attempt *attempt = data;
    if (!attempt->save_error)
        journal_sync(attempt->run->recorder->journal, &attempt->save_error);
}

/* An agent's work is paid for, so nothing builds on it until it would outlast a power cut. */
static void save(struct attempt *attempt, void (*then)(void *attempt)) {
    recorder_commit(attempt->run->recorder, &attempt->save_error);
    workers_run(wait_for_disk, then, attempt);
}

static void after_saving_work(void *data) {
    struct attempt *attempt = data;
    if (attempt->save_error)
        attempt_fault(attempt, g_steal_pointer(&attempt->save_error));
    attempt_next(attempt);
}

static void stage_save(struct attempt *attempt) {
    save(attempt, after_saving_work);
}

static bool has_work_to_save(const struct attempt *attempt) {
    return attempt->node->prompt && attempt_has_checks(attempt);
}

static const struct stage {
    void (*run)(struct attempt *attempt);
    bool (*applies)(const struct attempt *attempt); /* NULL for always */
} stages[] = {
    {stage_prepare, NULL},
    {stage_work, has_work_to_do},
    {stage_save, has_work_to_save},
    {stage_verify, attempt_has_checks},
};

static void release(void *data) {
    struct attempt over = *(struct attempt *)data;
    g_hash_table_remove(over.run->attempts, data);
    arena_free(over.arena);
    if (over.save_error)
        run_fault(over.run, over.save_error);
    over.done(over.run, over.node);
}

static void conclude(struct attempt *attempt) {
    attempt_record(attempt, &(struct event){.type = EVENT_ATTEMPT_FINISHED,
                                            .code = attempt->code ? error_names[attempt->code] : NULL,
                                            .text = attempt->message});
    if (attempt->node->prompt)
        save(attempt, release);
    else
        release(attempt);
}

void attempt_next(struct attempt *attempt) {
    const struct stage *stage = stages + attempt->stage, *end = stages + G_N_ELEMENTS(stages);
    while (stage < end && stage->applies && !stage->applies(attempt))
        stage++;
    if (stage < end && attempt->run->halt_reason)
        attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason);
    if (stage == end || attempt->code) {
        conclude(attempt);
        return;
    }
    attempt->stage = (size_t)(stage + 1 - stages);
    stage->run(attempt);
}

static struct need_result read_need(void *data, const char *id) {
    const struct run *run = data;
    const struct node_state *need = state_node(run->state, id);
    const struct attempt_state *last = need->attempt;
    const char *unmasked = last && last->masked ? g_hash_table_lookup(run->secret_outputs, id) : NULL;
    struct need_result result = {status_names[need->status],
                                 g_strdup(unmasked) ?: state_output(run->state, last), NULL};
    if (last && last->cut)
        result.unusable = "is too long to use as a value";
    else if (last && last->masked && !unmasked)
        result.unusable = "held a secret, which was not stored for a resume";
    return result;
}

static struct attempt *attempt_new(struct run *run, const struct node *node, attempt_done *done) {
    struct arena *arena = arena_new();
    struct attempt *attempt = ARENA_NEW(arena, struct attempt, 1);
    *attempt = (struct attempt){
        .run = run, .node = node, .state = run_node_state(run, node)->attempt, .done = done, .arena = arena};
    attempt->scope = scope_of(run->plan, node);
    attempt->scope.read_need = read_need;
    attempt->scope.data = run;
    g_hash_table_add(run->attempts, attempt);
    return attempt;
}

void attempt_start(struct run *run, const struct node *node, const char *kind, attempt_done *done) {
    const struct node_state *state = run_node_state(run, node);
    const struct attempt_state *last = state_last_whole_attempt(state);
    record(run->recorder, &(struct event){.type = EVENT_ATTEMPT_STARTED,
                                          .node = node->id,
                                          .attempt = state->n_started + 1,
                                          .number = last ? last->number + 1 : 1,
                                          .kind = kind,
                                          .agent = node->agent ? node->agent->name : NULL});
    attempt_next(attempt_new(run, node, done));
}

bool attempt_can_resume(const struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    if (!state_unfinished_work(state))
        return false;
    /* A check of the output needs it as it was, and the journal may hold it cut or masked. */
    for (int i = 0; i < node->verify.count; i++)
        if (node->verify.items[i].kind == CHECK_OUTPUT && (state->attempt->cut || state->attempt->masked))
            return false;
    return true;
}

void attempt_resume(struct run *run, const struct node *node, attempt_done *done) {
    struct attempt *attempt = attempt_new(run, node, done);
    const char *output = arena_adopt(attempt->arena, state_output(run->state, attempt->state), g_free);
    attempt->output = (struct subject){output, strlen(output), false};
    attempt_record(attempt, &(struct event){.type = EVENT_ATTEMPT_RESUMED});
    attempt_next(attempt);
}

void attempt_stop(struct attempt *attempt, gint64 grace) {
    if (attempt->process)
        process_stop(attempt->process, grace);
}
