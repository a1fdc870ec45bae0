#include "runner/serve/dashboard.h"

#include "runner/report/html.h"
#include "runner/report/metrics.h"
#include "runner/store/runs.h"

#define RUN_PATH "/api/runs/"

enum { RUNS_LISTED = 50, MAX_RUNS_LISTED = 100 };

struct dashboard {
    const char *root;
    const struct access *access;
    struct shelf *shelf;
    struct metrics *metrics;
};

struct exchange {
    struct dashboard *dashboard;
    const struct request *request;
    struct response *response;
    const struct run_folder *folder; /* of the run that the path names, or NULL */
};

struct dashboard *dashboard_new(const char *root, const struct access *access) {
    struct dashboard *dashboard = g_new(struct dashboard, 1);
    struct shelf *shelf = shelf_new();
    *dashboard = (struct dashboard){root, access, shelf, metrics_new(root, shelf)};
    return dashboard;
}

void dashboard_free(struct dashboard *dashboard) {
    metrics_free(dashboard->metrics);
    shelf_free(dashboard->shelf);
    g_free(dashboard);
}

static void get_shell(const struct exchange *exchange) {
    exchange->response->type = "text/html; charset=utf-8";
    html_append_shell(exchange->response->body);
}

static void get_runs(const struct exchange *exchange) {
    const char *asked = request_argument(exchange->request, "limit");
    guint64 limit = RUNS_LISTED;
    if (asked && !g_ascii_string_to_unsigned(asked, 10, 0, G_MAXUINT, &limit, NULL)) {
        response_refuse(exchange->response, HTTP_BAD_REQUEST, "`limit` must be a whole number");
        return;
    }
    g_autoptr(GPtrArray) folders =
        runs_newest(exchange->dashboard->root, (guint)MIN(limit, MAX_RUNS_LISTED), NULL);
    runs_put(g_string_append_c(exchange->response->body, '{'), "runs", folders);
    g_string_append_c(exchange->response->body, '}');
}

static void get_agents(const struct exchange *exchange) {
    metrics_put_agents(g_string_append_c(exchange->response->body, '{'), "agents",
                       exchange->dashboard->metrics);
    g_string_append_c(exchange->response->body, '}');
}

static void get_metrics(const struct exchange *exchange) {
    exchange->response->type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_put_prometheus(exchange->response->body, exchange->dashboard->metrics);
}

/* NULL after refusing the request. */
static const struct run_state *fold(const struct exchange *exchange) {
    g_autoptr(GError) error = NULL;
    const struct run_state *state = shelf_fold(exchange->dashboard->shelf, exchange->folder, &error);
    if (!state)
        response_refuse(exchange->response, HTTP_FAULT, error->message);
    return state;
}

/* After an answer was made from `state`. */
static void refuse_if_incomplete(struct response *response, const struct run_state *state) {
    g_autoptr(GError) error = NULL;
    if (state_outputs_were_read(state, &error))
        return;
    g_clear_pointer(&response->etag, g_free);
    response_refuse(response, HTTP_FAULT, error->message);
}

static void get_run(const struct exchange *exchange) {
    const struct run_state *state = fold(exchange);
    if (!state)
        return;
    struct response *response = exchange->response;
    /* The death of its runner changes a run's status, but adds no event. */
    response->etag = g_strdup_printf("\"%ld-%s\"", state->seq, status_names[state->status]);
    if (strstr(request_header(exchange->request, "If-None-Match") ?: "", response->etag)) {
        response->status = HTTP_NOT_MODIFIED;
        return;
    }
    html_append_run(response->body, state);
    refuse_if_incomplete(response, state);
}

static void get_node(const struct exchange *exchange) {
    const char *id = request_argument(exchange->request, "id");
    const struct run_state *state = id ? fold(exchange) : NULL;
    const struct node_state *node = state ? state_node(state, id) : NULL;
    if (node) {
        html_append_node(exchange->response->body, state, exchange->folder, node, HTML_MOST_ROOM);
        refuse_if_incomplete(exchange->response, state);
    } else if (state) {
        response_refuse(exchange->response, HTTP_NOT_FOUND, "the run has no such node");
    } else if (!id) {
        response_refuse(exchange->response, HTTP_BAD_REQUEST, "name the node with ?id=");
    }
}

static void post_cancel(const struct exchange *exchange) {
    g_autoptr(GError) error = NULL;
    pid_t runner = runs_cancel(exchange->folder, &error);
    if (runner < 0) {
        response_refuse(exchange->response, HTTP_CONFLICT, error->message);
        return;
    }
    exchange->response->status = HTTP_ACCEPTED;
    g_string_printf(exchange->response->body, "{\"stopping\":%s}", runner ? "true" : "false");
}

static const struct route {
    const char *method, *path;
    bool of_run; /* then `path` is what follows the run's id */
    void (*answer)(const struct exchange *exchange);
} routes[] = {
    {"GET", "/", false, get_shell},
    {"GET", "/api/runs", false, get_runs},
    {"GET", "/api/agents", false, get_agents},
    {"GET", "/metrics", false, get_metrics},
    {"GET", "", true, get_run},
    {"GET", "/node", true, get_node},
    {"POST", "/cancel", true, post_cancel},
};

static const struct route *find_route(const char *path, bool of_run) {
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (routes[i].of_run == of_run && g_str_equal(routes[i].path, path))
            return &routes[i];
    return NULL;
}

static void follow_route(struct exchange exchange) {
    const char *path = exchange.request->path, *method = exchange.request->method;
    g_autofree char *id = NULL;
    if (g_str_has_prefix(path, RUN_PATH)) {
        path += strlen(RUN_PATH);
        id = g_strndup(path, strcspn(path, "/"));
        path += strlen(id);
    }
    g_autoptr(RunFolder) folder = id && store_is_id(id) ? store_run(exchange.dashboard->root, id) : NULL;
    const struct route *route = find_route(path, id);
    exchange.folder = folder;
    if (!route) {
        response_refuse(exchange.response, HTTP_NOT_FOUND, "there is no such path");
    } else if (!g_str_equal(route->method, g_str_equal(method, "HEAD") ? "GET" : method)) {
        exchange.response->allow = route->method;
        response_refuse(exchange.response, HTTP_WRONG_METHOD, "the path does not take this method");
    } else if (id && !(folder && store_has_begun(folder))) {
        response_refuse(exchange.response, HTTP_NOT_FOUND, "there is no such run");
    } else {
        route->answer(&exchange);
    }
}

void dashboard_answer(void *data, const struct request *request, struct response *response) {
    const struct exchange exchange = {.dashboard = data, .request = request, .response = response};
    const struct access *access = exchange.dashboard->access;
    const char *host = request_header(request, "Host");
    if (!access_knows_host(access, host)) {
        response_refuse(response, HTTP_FORBIDDEN, "the server does not go by this name: use its address");
    } else if (!access_is_own_origin(request_header(request, "Origin"), host)) {
        response_refuse(response, HTTP_FORBIDDEN, "another site may not ask");
    } else if (access_has_token(access, request_header(request, "Authorization"))) {
        follow_route(exchange);
    } else if (g_str_equal(request->method, "GET") && g_str_equal(request->path, "/")) {
        /* A browser sends no fragment, so it needs the page before it can show the token. */
        response->status = HTTP_UNAUTHORIZED;
        get_shell(&exchange);
    } else {
        response_refuse(response, HTTP_UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`");
    }
}
