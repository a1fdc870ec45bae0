#include "runner/engine/attempt.h"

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

struct problem attempt_problem(const struct attempt *attempt) {
    return (struct problem){attempt->code, attempt->message, attempt->cause};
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

void attempt_violate(struct attempt *attempt, const char *clause, const char *message, json_t *causes) {
    attempt_record(attempt,
                   &(struct event){.type = EVENT_VIOLATION,
                                   .violation = {.clause = clause, .message = message, .causes = causes}});
    attempt_fail(attempt,
                 g_str_equal(clause, CLAUSE_POLICY) ? ERROR_POLICY_DENIED : ERROR_ROLE_CONTRACT_VIOLATION,
                 "%s: %s", clause, message);
}

bool attempt_start_process(struct attempt *attempt, const struct launch *launch, const char *const *writable,
                           GError **error) {
    if (!state_outputs_were_read(attempt->run->state, error)) /* its words or input may lack one */
        return false;
    if (attempt->workspace) {
        spawn_await_starts(); /* a workspace may hold programs that were just copied */
        workspace_enter(attempt->workspace, launch->invocation, writable);
    }
    attempt->process = process_start(attempt->run->supervisor, launch, error);
    return attempt->process;
}

const char *attempt_end_process(struct attempt *attempt) {
    attempt->process = NULL;
    return attempt->workspace ? arena_take(attempt->arena, workspace_start_failure(attempt->workspace))
                              : NULL;
}

static void release(void *data) {
    struct attempt over = *(struct attempt *)data;
    g_hash_table_remove(over.run->attempts, data);
    g_autofree char *message = g_strdup(over.message);
    arena_free(over.arena);
    if (over.save_error)
        run_fault(over.run, over.save_error);
    if (over.rechecked)
        over.rechecked(over.recheck_data, over.node, (struct problem){.code = over.code, .message = message});
    else
        over.done(over.run, over.node);
}

void attempt_conclude(struct attempt *attempt) {
    struct event event = {.type = EVENT_ATTEMPT_FINISHED,
                          .attempt_finished = {.agent = attempt->state->agent,
                                               .duration = attempt->state->agent
                                                               ? g_get_real_time() - attempt->state->started
                                                               : 0,
                                               .passed_at_baseline = attempt->satisfied,
                                               .problem = attempt_problem(attempt)}};
    if (!attempt->rechecked)
        attempt_record(attempt, &event);
    if (attempt->post.assignment && attempt->run->staffing)
        staffing_release(attempt->run->staffing, &attempt->post, attempt->state);
    caching_conclude(attempt);
}

void attempt_close(void *data) {
    struct attempt *attempt = data;
    if (attempt->state->agent && !attempt->rechecked && !attempt->post.recorded)
        attempt_save(attempt, release);
    else
        release(attempt);
}

bool attempt_is_cached(const struct attempt *attempt) {
    return attempt->state->kind == ATTEMPT_CACHE;
}

static struct attempt *attempt_new(struct run *run, const struct node *node, attempt_done *done) {
    struct arena *arena = arena_new();
    struct attempt *attempt = ARENA_NEW(arena, struct attempt, 1);
    *attempt = (struct attempt){
        .run = run, .node = node, .state = run_node_state(run, node)->attempt, .done = done, .arena = arena};
    attempt->scope = needs_scope(run->plan, node, &run->needs);
    g_hash_table_add(run->attempts, attempt);
    return attempt;
}

void attempt_start(struct run *run, const struct node *node, enum attempt_kind kind, const struct post *post,
                   attempt_done *done) {
    const struct node_state *state = run_node_state(run, node);
    const struct attempt_state *last = state_last_whole_attempt(state);
    g_autoptr(json_t) reserved = budget_encode(post->budget);
    struct event event = {.type = EVENT_ATTEMPT_STARTED,
                          .node = node->id,
                          .attempt_started = {.kind = kind, .reserved = reserved}};
    if (kind != ATTEMPT_BASELINE) {
        event.attempt = state->n_started + 1;
        event.attempt_started.number = kind == ATTEMPT_CACHE ? 0 : (last ? last->number : 0) + 1;
    }
    if (post->assignment) {
        event.attempt_started.agent = post->assignment->agent->name;
        event.attempt_started.model = post->assignment->model;
        event.attempt_started.effort = post->assignment->effort;
        event.attempt_started.note = post->assignment->note;
    } else if (post->recorded) {
        event.attempt_started.agent = post->recorded->agent;
        event.attempt_started.model = post->recorded->model;
        event.attempt_started.effort = post->recorded->effort;
    }
    struct lookup *lookup = event.attempt ? caching_lookup_of(run, node) : NULL;
    if (lookup) {
        event.attempt_started.inputs = cache_entry_inputs(lookup->entry);
        event.attempt_started.cache_key = lookup->on_workspace ? cache_entry_key(lookup->entry) : NULL;
    }
    if (run->deps_hash && event.attempt)
        deps_hash_begin(run->deps_hash, node);
    record(run->recorder, &event);
    struct attempt *attempt = attempt_new(run, node, done);
    attempt->post = *post;
    attempt->lookup = lookup;
    attempt_next(attempt);
}

bool attempt_can_resume(const struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    if (!state_unfinished_work(state) || !state->attempt->number ||
        (node->isolated && !state->attempt->change))
        return false;
    /* A check of the output needs it as it was, and the journal may hold it cut or masked. */
    for (int i = 0; i < node->verify.count; i++)
        if (node->verify.items[i].kind == CHECK_OUTPUT && (state->attempt->cut || state->attempt->masked))
            return false;
    return true;
}

static void recall_output(struct attempt *attempt) {
    const char *output =
        arena_adopt(attempt->arena, state_output(attempt->run->state, attempt->state), g_free);
    attempt->output = (struct subject){output, strlen(output), false};
}

void attempt_resume(struct run *run, const struct node *node, attempt_done *done) {
    struct attempt *attempt = attempt_new(run, node, done);
    recall_output(attempt);
    attempt_record(attempt, &(struct event){.type = EVENT_ATTEMPT_RESUMED});
    attempt_next(attempt);
}

void attempt_take_over(struct run *run, const struct node *node, const struct assignment *assignment,
                       GPtrArray *layers, attempt_done *done) {
    struct attempt *attempt = attempt_new(run, node, done);
    attempt->post = (struct post){.assignment = assignment, .budget = attempt->state->reserved};
    attempt->layers = layers;
    recall_output(attempt);
    attempt_next(attempt);
}

static gboolean begin_recheck(void *attempt) {
    attempt_next(attempt);
    return G_SOURCE_REMOVE;
}

static struct attempt *recheck_new(struct run *run, const struct node *node, GPtrArray *changes,
                                   recheck_done *done, void *data) {
    struct attempt *attempt = attempt_new(run, node, NULL);
    attempt->rechecked = done;
    attempt->recheck_data = data;
    attempt->layers = changes;
    g_idle_add_full(G_PRIORITY_DEFAULT, begin_recheck, attempt, NULL);
    return attempt;
}

void attempt_recheck(struct run *run, const struct node *node, GPtrArray *changes,
                     const struct workspace *frozen, recheck_done *done, void *data) {
    recheck_new(run, node, changes, done, data)->frozen = frozen;
}

void attempt_probe(struct run *run, const struct node *node, struct probe *probe, recheck_done *done,
                   void *data) {
    recheck_new(run, node, probe->present, done, data)->probe = probe;
}

void attempt_stop(struct attempt *attempt, gint64 grace) {
    if (attempt->process && attempt->errand)
        errand_stop(attempt->errand, grace);
    else if (attempt->process)
        process_stop(attempt->process, grace);
}
