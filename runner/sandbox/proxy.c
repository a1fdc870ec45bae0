#include "runner/sandbox/proxy.h"

#include "runner/sandbox/tunnel.h"
#include "runner/sandbox/upstream.h"
#include "runner/store/files.h"

#include <errno.h>
#include <glib-unix.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_CONNECTIONS = 256, PAUSE_MILLISECONDS = 20, READ_SIZE = 8 << 10 };

struct proxy {
    struct proxy_settings settings;
    int port;
    GArray *allowed; /* of struct host */
    GPtrArray *listeners;
    GHashTable *callers;
    struct tunnels *tunnels;
};

struct listener {
    struct proxy *proxy;
    int fd;
    guint source;
    struct host target; /* of a forwarded port; its port is 0 in the proxy's own listener */
};

/* A client that has yet to say what it wants. */
struct caller {
    struct proxy *proxy;
    int fd;
    guint source;
    GString *head;
};

static void listener_free(void *data) {
    struct listener *listener = data;
    g_source_remove(listener->source);
    descriptor_close(&listener->fd);
    g_free(listener);
}

static void caller_free(void *data) {
    struct caller *caller = data;
    g_source_remove(caller->source);
    descriptor_close(&caller->fd);
    g_string_free(caller->head, true);
    g_free(caller);
}

static bool allows(const struct proxy *proxy, const struct host *host, bool by_wildcard) {
    for (guint i = 0; i < proxy->allowed->len; i++) {
        const struct host *pattern = &g_array_index(proxy->allowed, struct host, i);
        if (host_covers(pattern, host) && (by_wildcard || *pattern->name != '*'))
            return true;
    }
    return false;
}

/* The socket is new, so it has room for this. */
static void turn_away(const struct caller *caller, const char *status, const char *text) {
    g_autofree char *answer = proxy_answer(status, text);
    send(caller->fd, answer, strlen(answer), MSG_NOSIGNAL);
}

static void refuse(const struct caller *caller, const struct host *host) {
    g_autofree char *name = host_format(host),
                    *text = g_strdup_printf("this node's `network` does not allow %s", name);
    caller->proxy->settings.on_refusal(caller->proxy->settings.data, host);
    turn_away(caller, "403 Forbidden", text);
}

/* Another proxy would serve a second request on the connection, for any host. So it gets only this one. */
static void pass_on(struct caller *caller, const struct proxy_request *request,
                    const struct upstream *upstream) {
    bool is_chained = *upstream->host.name, is_counted = is_chained && !request->is_tunnel;
    if (is_counted && request->body_size < 0) {
        turn_away(caller, "411 Length Required", "a request through a second proxy must give its size");
        return;
    }
    struct tunnel tunnel = {.client = g_steal_fd(&caller->fd),
                            .server = is_chained ? upstream->host : request->host,
                            .kind = request->is_tunnel ? TUNNEL_CONNECT : TUNNEL_REQUEST,
                            .head = is_chained || !request->is_tunnel ? g_string_new(NULL) : NULL,
                            .max_sent = is_counted ? request->body_size : G_MAXINT64};
    /* Only a host that is listed by name leads to the machine's own servers. */
    tunnel.inside = is_chained || allows(caller->proxy, &request->host, false)
                        ? NULL
                        : &caller->proxy->settings.namespace;
    if (tunnel.head)
        proxy_request_write(request, upstream->headers, tunnel.head);
    tunnel_start(caller->proxy->tunnels, tunnel);
}

static void serve(struct caller *caller) {
    g_auto(ProxyRequest) request = {0};
    struct upstream upstream = {0};
    if (!proxy_request_parse(caller->head->str, caller->head->len, &request))
        turn_away(caller, "400 Bad Request", "this proxy takes CONNECT, and requests for http:// addresses");
    else if (!allows(caller->proxy, &request.host, true) &&
             !(caller->proxy->settings.keeps_localhost && host_is_loopback(&request.host)))
        refuse(caller, &request.host);
    else if (!upstream_find(&request, &upstream))
        turn_away(caller, "502 Bad Gateway", "the proxy that fleetrun's environment names is no http:// one");
    else
        pass_on(caller, &request, &upstream);
    g_free(upstream.headers);
}

/* Takes only the head from the socket, so that what follows is still there for the tunnel. */
static gboolean hear_caller(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct caller *caller = data;
    GString *head = caller->head;
    char bytes[READ_SIZE];
    size_t before = head->len;
    ssize_t size = recv(fd, bytes, sizeof bytes, MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return G_SOURCE_CONTINUE;
    g_string_append_len(head, bytes, MAX(size, 0));
    size_t whole = proxy_head_size(head->str, head->len, before);
    g_string_truncate(head, whole ?: head->len);
    bool is_alive = size > 0 && recv(fd, bytes, head->len - before, 0) > 0;
    if (is_alive && head->len > MAX_HEAD_SIZE)
        turn_away(caller, "431 Request Header Fields Too Large", "the request's head is too long");
    else if (is_alive && whole)
        serve(caller);
    else if (is_alive)
        return G_SOURCE_CONTINUE;
    g_hash_table_remove(caller->proxy->callers, caller);
    return G_SOURCE_REMOVE;
}

static void welcome(const struct listener *listener, int client) {
    struct proxy *proxy = listener->proxy;
    if (listener->target.port) {
        tunnel_start(proxy->tunnels, (struct tunnel){client, listener->target, .max_sent = G_MAXINT64});
        return;
    }
    struct caller *caller = g_new(struct caller, 1);
    *caller = (struct caller){proxy, client, g_unix_fd_add(client, G_IO_IN, hear_caller, caller),
                              g_string_new(NULL)};
    g_hash_table_add(proxy->callers, caller);
}

static void watch(void *data);

/* While there is no room for another client, it waits in the kernel's queue. */
static gboolean accept_client(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct listener *listener = data;
    struct proxy *proxy = listener->proxy;
    bool has_room = (int)g_hash_table_size(proxy->callers) + tunnels_count(proxy->tunnels) < MAX_CONNECTIONS;
    int client = has_room ? accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (client >= 0)
        welcome(listener, client);
    else
        listener->source = g_timeout_add_once(PAUSE_MILLISECONDS, watch, listener);
    return client >= 0;
}

static void watch(void *data) {
    struct listener *listener = data;
    listener->source = g_unix_fd_add(listener->fd, G_IO_IN, accept_client, listener);
}

static bool listen_at(struct proxy *proxy, const char *address, int *port, struct host target) {
    struct listener made = {proxy, network_listen(&proxy->settings.namespace, address, port), 0, target};
    if (made.fd < 0)
        return false;
    struct listener *listener = g_memdup2(&made, sizeof made);
    g_ptr_array_add(proxy->listeners, listener);
    watch(listener);
    return true;
}

struct proxy *proxy_new(struct proxy_settings settings, GError **error) {
    struct proxy *proxy = g_new(struct proxy, 1);
    *proxy = (struct proxy){.settings = settings,
                            .allowed = g_array_new(false, false, sizeof(struct host)),
                            .listeners = g_ptr_array_new_with_free_func(listener_free),
                            .callers = g_hash_table_new_full(NULL, NULL, caller_free, NULL),
                            .tunnels = tunnels_new(error)};
    if (proxy->tunnels && (listen_at(proxy, "127.0.0.1", &proxy->port, (struct host){0}) ||
                           fail_errno(error, "cannot start a proxy")))
        return proxy;
    proxy_free(proxy);
    return NULL;
}

void proxy_free(struct proxy *proxy) {
    g_clear_pointer(&proxy->tunnels, tunnels_close);
    g_hash_table_unref(proxy->callers);
    g_ptr_array_unref(proxy->listeners);
    g_array_unref(proxy->allowed);
    g_free(proxy);
}

static bool forwards(const struct proxy *proxy, const struct host *host) {
    for (guint i = 0; i < proxy->listeners->len; i++) {
        const struct host *target = &((const struct listener *)proxy->listeners->pdata[i])->target;
        if (host_covers(target, host) ||
            (target->port == host->port && host_is_local(target) && host_is_local(host)))
            return true;
    }
    return false;
}

bool proxy_allow(struct proxy *proxy, const struct host *pattern, GError **error) {
    int port = pattern->port;
    g_array_append_vals(proxy->allowed, pattern, 1);
    if (!port || !host_is_loopback(pattern) || forwards(proxy, pattern))
        return true;
    if (host_is_local(pattern))
        listen_at(proxy, "::1", &port, *pattern); /* the machine may have no IPv6 */
    return listen_at(proxy, host_is_local(pattern) ? "127.0.0.1" : pattern->name, &port, *pattern) ||
           fail_errno(error, "cannot bring port %d of %s into the workspace", port, pattern->name);
}

bool proxy_finds_server(const struct proxy *proxy, int port) {
    return network_answers(proxy ? &proxy->settings.namespace : NULL, port);
}

static void set_both_cases(struct invocation *invocation, const char *name, const char *value) {
    g_autofree char *upper = g_ascii_strup(name, -1);
    invocation_set(invocation, name, value);
    invocation_set(invocation, upper, value);
}

int proxy_enter(const struct proxy *proxy, struct invocation *invocation) {
    /* npm's and cargo's own settings outrank the usual variables. */
    static const char *const pointers[] = {
        "http_proxy",      "https_proxy", "all_proxy", "npm_config_proxy", "npm_config_https_proxy",
        "cargo_http_proxy"};
    static const struct host local[] = {{"localhost", 0}, {"127.0.0.1", 0}, {"::1", 0}, {"0.0.0.0", 0}};
    g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d", proxy->port);
    g_autoptr(GString) direct = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(pointers); i++)
        set_both_cases(invocation, pointers[i], url);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if (proxy->settings.keeps_localhost || !allows(proxy, &local[i], false))
            g_string_append_printf(direct, "%s%s", direct->len ? "," : "", local[i].name);
    set_both_cases(invocation, "no_proxy", direct->str);
    invocation_set(invocation, "NODE_USE_ENV_PROXY", "1");
    return proxy->settings.namespace.fd;
}
