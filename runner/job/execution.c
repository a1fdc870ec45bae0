#include "runner/job/execution.h"
#include "verify/conflict.h"

#include <errno.h>
#include <string.h>

struct whole {
    struct execution shown; /* first, so that it leads here */
    struct process *process;
    void (*next)(void *data);
    void *next_data;
    bool (*stop)(void *data, gint64 grace);
    void *stop_data;
    struct whole *parent;
    GSList *children;
    gint64 last_heard;
};

static struct whole *whole_of(struct execution *execution) {
    return (struct whole *)execution;
}

struct execution *execution_new(const struct job_host *host, const struct job *job) {
    struct arena *arena = arena_new_shared();
    struct whole *whole = ARENA_NEW(arena, struct whole, 1);
    whole->shown = (struct execution){.host = host,
                                      .job = job,
                                      .node = job->node,
                                      .arena = arena,
                                      .scope = needs_scope(host->plan, job->node, host->needs)};
    return &whole->shown;
}

void execution_stop(struct execution *execution, const char *reason, gint64 grace) {
    struct whole *whole = whole_of(execution);
    execution->stop_reason = execution->stop_reason ?: reason;
    if (whole->process && !(whole->stop && whole->stop(whole->stop_data, grace)))
        process_stop(whole->process, grace);
    for (const GSList *child = whole->children; child; child = child->next)
        execution_stop(child->data, reason, grace);
}

struct execution *execution_new_child(struct execution *parent, const struct job *job) {
    struct execution *child = execution_new(parent->host, job);
    child->dir = parent->dir;
    child->stop_reason = parent->stop_reason;
    whole_of(child)->last_heard = g_get_monotonic_time();
    whole_of(child)->parent = whole_of(parent);
    whole_of(parent)->children = g_slist_prepend(whole_of(parent)->children, child);
    return child;
}

void execution_end_child(struct execution *child) {
    struct whole *parent = whole_of(child)->parent;
    parent->children = g_slist_remove(parent->children, child);
    arena_free(child->arena);
}

void execution_drive(struct execution *execution, void (*next)(void *data), void *data) {
    whole_of(execution)->next = next;
    whole_of(execution)->next_data = data;
}

void execution_on_stop(struct execution *execution, bool (*stop)(void *data, gint64 grace), void *data) {
    whole_of(execution)->stop = stop;
    whole_of(execution)->stop_data = data;
}

void execution_end(struct execution *execution) {
    const struct job_listener *listener = &execution->host->listener;
    listener->on_done(listener->data, execution->job, &execution->result);
    arena_free(execution->arena);
}

void execution_continue(void *execution) {
    whole_of(execution)->next(whole_of(execution)->next_data);
}

void execution_record(struct execution *execution, struct event *event) {
    event->node = execution->node->id;
    event->attempt = execution->job->attempt->index;
    record(execution->host->recorder, event);
}

void execution_fail(struct execution *execution, enum error_code code, const char *format, ...) {
    if (execution->result.problem.code)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    execution->result.problem = (struct problem){
        .code = code, .message = arena_take(execution->arena, g_utf8_make_valid(message, -1))};
}

void execution_hint_at_network(struct execution *execution) {
    struct problem *problem = &execution->result.problem;
    if (problem->code && problem->code != ERROR_ABORTED && execution->refused_host &&
        !strstr(problem->message, HINT))
        problem->message = arena_take(
            execution->arena,
            g_strdup_printf("%s" HINT "a connection to %s was refused; if that is needed, the `network` of "
                            "the node, of its role and of the fleet's `policy` must all allow it",
                            problem->message, execution->refused_host));
}

void execution_blame_provider(struct execution *execution, enum provider_fault cause) {
    execution->result.problem.cause = cause;
}

void execution_abort(struct execution *execution, const char *reason) {
    execution->result.problem.code = ERROR_NONE;
    execution_fail(execution, ERROR_ABORTED, "%s", reason);
}

void execution_conflict(struct execution *execution, struct conflict conflict) {
    if (execution->result.problem.code)
        return;
    const GPtrArray *landed = execution->host->recorder->state->landed;
    conflict.with = conflict.with
                        ?: conflict_find_landed(landed, conflict.change, execution->job->attempt->start_seq,
                                                conflict.path);
    g_autofree char *message = conflict_describe(conflict);
    struct event event = conflict_event(conflict, message);
    execution_record(execution, &event);
    execution_fail(execution, ERROR_CONFLICT, "%s" CONFLICT_HINT, message);
}

void execution_violate(struct execution *execution, const char *clause, const char *message, json_t *causes) {
    execution_record(execution,
                     &(struct event){.type = EVENT_VIOLATION,
                                     .violation = {.clause = clause, .message = message, .causes = causes}});
    execution_fail(execution,
                   g_str_equal(clause, CLAUSE_POLICY) ? ERROR_POLICY_DENIED : ERROR_ROLE_CONTRACT_VIOLATION,
                   "%s: %s", clause, message);
}

void execution_fault(struct execution *execution, GError *error) {
    if (!error)
        return;
    execution_fail(execution, ERROR_ABORTED, "%s", error->message);
    execution->host->listener.on_halt(execution->host->listener.data, NULL, error);
}

/* A full disk is our trouble. A path that is blocked or unreadable is the job's. */
void execution_workspace_error(struct execution *execution, GError *error) {
    g_autoptr(GError) taken = error;
    if (error && (error->code == ENOTDIR || error->code == EISDIR))
        execution_fail(execution, ERROR_CONFLICT, "the accepted changes no longer fit the project: %s",
                       error->message);
    else if (error && error->domain == G_FILE_ERROR && error->code == EPERM &&
             node_hides_files(execution->node))
        execution_fail(execution, ERROR_POLICY_DENIED, "%s", error->message);
    else if (error && (error->code == EACCES || error->code == ENAMETOOLONG))
        execution_fail(execution, ERROR_AGENT_ERROR, "its workspace cannot be used: %s", error->message);
    else
        execution_fault(execution, g_steal_pointer(&taken));
}

static char *new_path(const struct execution *execution, const char *kind, const char *suffix) {
    return store_attempt_file(execution->host->folder, kind, execution->node->id,
                              execution->job->attempt->index, suffix);
}

const char *execution_file(struct execution *execution, const char *kind, const char *suffix) {
    return arena_adopt(execution->arena, new_path(execution, kind, suffix), g_free);
}

struct log *execution_log(struct execution *execution, const char *suffix) {
    return arena_adopt(execution->arena,
                       log_new(new_path(execution, "logs", suffix), execution->host->recorder->mask),
                       (GDestroyNotify)log_free);
}

void execution_write_log(struct execution *execution, struct log *log, const char *bytes, size_t size) {
    GError *error = NULL;
    whole_of(execution)->last_heard = whole_of(execution)->parent ? g_get_monotonic_time() : 0;
    if (!log_write(log, bytes, size, &error))
        execution_fault(execution, error);
}

gint64 execution_last_heard(const struct execution *execution) {
    return execution->awaits_turn ? g_get_monotonic_time() : ((const struct whole *)execution)->last_heard;
}

struct logged execution_finish_log(struct execution *execution, struct log *log) {
    struct logged all;
    GError *error = NULL;
    if (!log_finish(log, &all, &error))
        execution_fault(execution, error);
    return all;
}

char *execution_path(const struct execution *execution, const char *path) {
    return execution->workspace ? workspace_path(execution->workspace, path) : g_strdup(path);
}

bool execution_start_process(struct execution *execution, const struct launch *launch, struct access access,
                             GError **error) {
    if (!state_outputs_were_read(execution->host->recorder->state, error)) /* its words may lack one */
        return false;
    if (execution->workspace) {
        spawn_await_starts(); /* a workspace may hold programs that were just copied */
        access.keeps_credentials = !execution->node->isolated;
        if (execution->proxy && !access.keeps_network)
            access.network = proxy_enter(execution->proxy, launch->invocation);
        workspace_enter(execution->workspace, launch->invocation, access);
    }
    whole_of(execution)->process = process_start(execution->host->supervisor, launch, error);
    return whole_of(execution)->process;
}

void execution_stop_process(struct execution *execution, gint64 grace) {
    if (whole_of(execution)->process)
        process_stop(whole_of(execution)->process, grace);
}

const char *execution_end_process(struct execution *execution) {
    whole_of(execution)->process = NULL;
    return execution->workspace ? arena_take(execution->arena, workspace_start_failure(execution->workspace))
                                : NULL;
}
