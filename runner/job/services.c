#include "runner/job/services.h"

#include "runner/job/checkout.h"
#include "runner/job/invoke.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <errno.h>
#include <string.h>

enum { POLL_MILLISECONDS = 10, KEPT_SIZE = 64 << 10, QUOTED_SIZE = 1500 };

struct server {
    struct servers *all;
    const struct service *service;
    struct execution *child; /* NULL once it has ended */
    struct launch launch;
    struct log *log;
    GString *tail;
    const char *file;      /* absolute, or NULL */
    struct regex *pattern; /* NULL once it has been found */
    gint64 deadline;
};

struct servers {
    struct execution *execution;
    struct services_request request;
    struct server *items;
    int started, running;
    guint poll; /* while the last that was started is awaited */
    bool has_turn, is_stopping;
    struct service_failure failure;
    const char *lost;
};

struct servers *services_new(struct execution *execution) {
    struct servers servers = {execution, .items = ARENA_NEW(execution->arena, struct server,
                                                            (size_t)execution->node->services.count)};
    return arena_copy(execution->arena, &servers, sizeof servers);
}

/* Takes `how`. The first failure stands. */
static void note_failure(const struct server *server, bool is_broken, char *how) {
    struct servers *servers = server->all;
    if (!servers->failure.message)
        servers->failure = (struct service_failure){
            arena_take(servers->execution->arena,
                       g_strdup_printf("the service `%s` %s", server->service->name, how)),
            is_broken};
    g_free(how);
}

static void on_output(void *data, G_GNUC_UNUSED enum stream stream, const char *bytes, size_t size) {
    struct server *server = data;
    execution_write_log(server->child, server->log, bytes, size);
    g_string_append_len(server->tail, bytes, (gssize)size);
    if (server->pattern && regex_search_plain(server->pattern, subject_of(server->tail), NULL) == REGEX_MATCH)
        server->pattern = NULL;
    if (server->tail->len > (size_t)2 * KEPT_SIZE)
        g_string_erase(server->tail, 0, (gssize)server->tail->len - KEPT_SIZE);
}

static void finish_stopping(struct servers *servers) {
    if (servers->has_turn)
        rwlock_leave(checkouts_port_lock(servers->execution->host->checkouts));
    servers->has_turn = false;
    servers->request.done(servers->request.data);
}

static void on_end(void *data, const struct process_result *result) {
    struct server *server = data;
    struct servers *servers = server->all;
    const char *unstarted = execution_end_process(server->child);
    g_autofree char *how = process_describe(result, &server->launch);
    /* A program in the project may have yet to be written. */
    if (unstarted && !servers->is_stopping)
        note_failure(server,
                     !server->service->run.words.count || !strchr(server->service->run.words.items[0], '/'),
                     g_strdup_printf("cannot start: %s", unstarted));
    else if (servers->poll && !result->exit && !result->signal)
        note_failure(server, true,
                     g_strdup("exited with 0" HINT
                              "a service must stay in the foreground, so leave out its option to detach"));
    else if (servers->poll)
        note_failure(server, false, g_strdup_printf("%s before it was ready", how));
    else if (!servers->is_stopping && !servers->execution->stop_reason)
        servers->lost = arena_take(servers->execution->arena, g_strdup_printf("the service `%s` %s meanwhile",
                                                                              server->service->name, how));
    execution_finish_log(server->child, server->log);
    g_clear_pointer(&server->child, execution_end_child);
    if (!--servers->running && servers->is_stopping)
        finish_stopping(servers);
}

static bool has_file(const struct server *server) {
    g_auto(Descriptor) file = workspace_open_file(server->all->execution->workspace, server->file);
    return file >= 0 || errno == ENXIO; /* a socket */
}

static bool has_port(const struct server *server) {
    return proxy_finds_server(server->all->execution->proxy, (int)server->service->ready.port);
}

static bool read_readiness(struct server *server, GError **error) {
    struct execution *execution = server->all->execution;
    const struct readiness *ready = &server->service->ready;
    g_autofree char *file = ready->file ? scope_text(&execution->scope, ready->file, error) : NULL;
    if (ready->file && !file)
        return false;
    server->file = file ? arena_take(execution->arena, g_canonicalize_filename(file, execution->dir)) : NULL;
    g_autofree char *pattern = ready->matches ? scope_regex(&execution->scope, ready->matches, error) : NULL;
    struct regex *regex = pattern ? regex_new(pattern, error) : NULL;
    server->pattern = regex ? arena_adopt(execution->arena, regex, (GDestroyNotify)regex_free) : NULL;
    server->deadline = g_get_monotonic_time() + ready->timeout;
    /* Checks would test that server, and not the code. */
    return (regex || !ready->matches) &&
           (!ready->port || !has_port(server) ||
            fail(error, "another server already answers on port %ld" HINT "stop it, or choose another port",
                 ready->port));
}

static bool launch_server(struct server *server, GError **error) {
    struct execution *execution = server->all->execution;
    g_autoptr(Invocation) invocation =
        read_readiness(server, error) ? invoke_command(execution, &server->service->run, error) : NULL;
    if (!invocation)
        return false;
    g_autofree char *suffix = g_strdup_printf("%s-%s", server->all->request.label, server->service->name);
    server->child = execution_new_child(execution, execution->job);
    server->child->workspace = execution->workspace;
    server->child->proxy = execution->proxy;
    server->log = execution_log(server->child, suffix);
    server->launch = (struct launch){.invocation = invocation,
                                     .merge_streams = true,
                                     .on_output = on_output,
                                     .on_end = on_end,
                                     .data = server};
    invocation_set(invocation, "PYTHONUNBUFFERED", "1"); /* or `matches` would wait for a full buffer */
    if (!execution_start_process(server->child, &server->launch, (struct access){0}, error))
        g_clear_pointer(&server->child, execution_end_child);
    return server->child;
}

static void start_next(struct servers *servers) {
    struct execution *execution = servers->execution;
    struct server *server = &servers->items[servers->started];
    *server = (struct server){servers, &execution->node->services.items[servers->started++],
                              .tail = arena_adopt(execution->arena, g_string_new(NULL), text_free_string)};
    g_autoptr(GError) error = NULL;
    if (launch_server(server, &error))
        servers->running++;
    else
        note_failure(server, true, g_strdup_printf("cannot start: %s", error->message));
}

/* What is still awaited, for the caller to free; or NULL. */
static char *describe_awaited(const struct server *server) {
    const struct readiness *ready = &server->service->ready;
    if (server->pattern)
        return g_strdup_printf("it printed nothing that matches `%s`", ready->matches);
    if (server->file && !has_file(server))
        return g_strdup_printf("it did not make %s", ready->file);
    return ready->port && !has_port(server) ? g_strdup_printf("nothing answered on port %ld", ready->port)
                                            : NULL;
}

static gboolean advance(void *data) {
    struct servers *servers = data;
    const struct server *last = &servers->items[servers->started - 1];
    g_autofree char *awaited = last->child ? describe_awaited(last) : NULL;
    if (awaited && g_get_monotonic_time() > last->deadline)
        note_failure(last, false,
                     g_strdup_printf("was not ready after %s: %s",
                                     duration_format(last->service->ready.timeout).text, awaited));
    if (servers->failure.message || servers->execution->stop_reason ||
        (!awaited && servers->started == servers->execution->node->services.count)) {
        servers->poll = 0;
        servers->request.done(servers->request.data);
        return G_SOURCE_REMOVE;
    }
    if (!awaited)
        start_next(servers);
    return G_SOURCE_CONTINUE;
}

static void begin(void *data) {
    struct servers *servers = data;
    servers->execution->awaits_turn = false;
    servers->poll = g_timeout_add(POLL_MILLISECONDS, advance, servers);
    start_next(servers);
}

void services_start(struct servers *servers, struct services_request request) {
    struct execution *execution = servers->execution;
    servers->request = request;
    servers->has_turn = execution->awaits_turn = !execution->proxy;
    if (servers->has_turn)
        rwlock_enter(checkouts_port_lock(execution->host->checkouts), true, begin, servers);
    else
        begin(servers);
}

const struct service_failure *services_failure(const struct servers *servers) {
    return servers->failure.message ? &servers->failure : NULL;
}

const char *services_lost(const struct servers *servers) {
    return servers->lost;
}

char *services_quote(const struct servers *servers) {
    GString *all = g_string_new(NULL);
    for (const struct server *server = servers->items; server < servers->items + servers->started; server++) {
        g_autoptr(GString) masked =
            mask_ends(servers->execution->host->recorder->mask, subject_of(server->tail), server->tail->len);
        size_t start = masked->len - MIN(masked->len, QUOTED_SIZE);
        g_autofree char *end = g_utf8_make_valid(masked->str + start, (gssize)(masked->len - start));
        if (*g_strchomp(end))
            g_string_append_printf(all, "%sThe service `%s` printed:\n%s%s", all->len ? "\n\n" : "",
                                   server->service->name, start ? "…" : "", end);
    }
    return g_string_free(all, !all->len);
}

void services_stop(struct servers *servers, void (*done)(void *data), void *data) {
    servers->request = (struct services_request){.done = done, .data = data};
    servers->is_stopping = true;
    for (int i = servers->started; i-- > 0;)
        if (servers->items[i].child)
            execution_stop_process(servers->items[i].child, PROCESS_GRACE);
    if (!servers->running)
        finish_stopping(servers);
}
