#include "runner/engine/attempt.h"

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
    return arena_adopt(attempt->arena, log_new(path), (GDestroyNotify)log_free);
}

void attempt_write_log(struct attempt *attempt, struct log *log, const char *bytes, size_t size) {
    GError *error = NULL;
    if (!log_write(log, bytes, size, &error))
        attempt_fault(attempt, error);
}

struct subject attempt_finish_log(struct attempt *attempt, struct log *log) {
    struct subject all;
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

static const struct stage {
    void (*run)(struct attempt *attempt);
    bool (*applies)(const struct attempt *attempt); /* NULL for always */
} stages[] = {
    {stage_prepare, NULL},
    {stage_work, NULL},
    {stage_verify, attempt_has_checks},
};

static void conclude(struct attempt *attempt) {
    attempt_record(attempt, &(struct event){.type = EVENT_ATTEMPT_FINISHED,
                                            .code = attempt->code ? error_names[attempt->code] : NULL,
                                            .text = attempt->message});
    struct attempt over = *attempt;
    g_hash_table_remove(over.run->attempts, attempt);
    arena_free(over.arena);
    over.done(over.run, over.node);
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
    const struct run_state *state = data;
    const struct node_state *need = state_node(state, id);
    return (struct need_result){status_names[need->status], state_output(state, need->attempt),
                                need->attempt && need->attempt->cut};
}

void attempt_start(struct run *run, const struct node *node, attempt_done *done) {
    const struct node_state *state = run_node_state(run, node);
    record(run->recorder, &(struct event){.type = EVENT_ATTEMPT_STARTED,
                                          .node = node->id,
                                          .attempt = state->n_started + 1,
                                          .number = state->attempt ? state->attempt->number + 1 : 1,
                                          .agent = node->agent ? node->agent->name : NULL});
    struct arena *arena = arena_new();
    struct attempt *attempt = ARENA_NEW(arena, struct attempt, 1);
    *attempt =
        (struct attempt){.run = run, .node = node, .state = state->attempt, .done = done, .arena = arena};
    attempt->scope = scope_of(run->plan, node);
    attempt->scope.read_need = read_need;
    attempt->scope.data = run->recorder->state;
    g_hash_table_add(run->attempts, attempt);
    attempt_next(attempt);
}

void attempt_stop(struct attempt *attempt, gint64 grace) {
    if (attempt->process)
        process_stop(attempt->process, grace);
}
