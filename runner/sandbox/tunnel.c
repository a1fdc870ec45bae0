#include "runner/sandbox/tunnel.h"

#include "runner/sandbox/proxy_request.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

enum { BUFFER_SIZE = 64 << 10, NEXT_ADDRESS_MILLISECONDS = 3000, NO_LIMIT = -1 };

/* Counted, and safe in any thread. */
struct tunnels {
    int closed; /* readable once they are to end */
    int count;
};

/* The bytes on their way in one direction. */
struct flow {
    char bytes[BUFFER_SIZE];
    size_t start, end;
    gint64 allowance;
    bool is_over;
};

struct carrier {
    struct tunnel tunnel;
    struct tunnels *all;
    int server;
    struct network_namespace inside; /* its `fd` is -1 if the tunnel has none */
    struct flow flows[2];            /* from the client, and from the server */
};

struct tunnels *tunnels_new(GError **error) {
    struct tunnels tunnels = {eventfd(0, EFD_CLOEXEC), 0};
    return tunnels.closed >= 0 || fail_errno(error, "cannot start a proxy")
               ? g_atomic_rc_box_dup(sizeof tunnels, &tunnels)
               : NULL;
}

static void clear_tunnels(void *tunnels) {
    descriptor_close(&((struct tunnels *)tunnels)->closed);
}

void tunnels_close(struct tunnels *tunnels) {
    eventfd_write(tunnels->closed, 1);
    g_atomic_rc_box_release_full(tunnels, clear_tunnels);
}

int tunnels_count(struct tunnels *tunnels) {
    return g_atomic_int_get(&tunnels->count);
}

static bool await(const struct carrier *carrier, int fd, short events, int milliseconds) {
    struct pollfd watched[] = {{fd, events, 0}, {carrier->all->closed, POLLIN, 0}};
    errno = ETIMEDOUT;
    return TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), milliseconds)) > 0 && !watched[1].revents;
}

static bool send_all(const struct carrier *carrier, int fd, const char *text) {
    for (ssize_t size = 0; *text; text += MAX(size, 0))
        if (!await(carrier, fd, POLLOUT, NO_LIMIT) ||
            ((size = send(fd, text, strlen(text), MSG_NOSIGNAL)) < 0 && errno != EAGAIN))
            return false;
    return true;
}

static bool is_loopback(const struct addrinfo *address) {
    struct host host = {0};
    getnameinfo(address->ai_addr, address->ai_addrlen, host.name, sizeof host.name, NULL, 0, NI_NUMERICHOST);
    return host_is_loopback(&host) || g_str_equal(host.name, "::") || g_str_has_prefix(host.name, "::ffff:");
}

static int call(const struct carrier *carrier, const struct addrinfo *address) {
    g_auto(Descriptor) fd = network_socket(
        carrier->inside.fd >= 0 && is_loopback(address) ? &carrier->inside : NULL, address->ai_family);
    int cause = 0;
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) ||
        !await(carrier, fd, POLLOUT, address->ai_next ? NEXT_ADDRESS_MILLISECONDS : NO_LIMIT))
        return -1;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    errno = cause;
    return cause ? -1 : g_steal_fd(&fd);
}

/* Returns why it failed, or NULL. */
static const char *dial(struct carrier *carrier) {
    g_autofree char *port = g_strdup_printf("%d", carrier->tunnel.server.port);
    struct addrinfo *addresses = NULL;
    int code = getaddrinfo(carrier->tunnel.server.name, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                           &addresses);
    if (code)
        return gai_strerror(code);
    for (const struct addrinfo *each = addresses; each && carrier->server < 0; each = each->ai_next)
        carrier->server = call(carrier, each);
    const char *why = carrier->server < 0 ? g_strerror(errno) : NULL;
    freeaddrinfo(addresses);
    return why;
}

/* A proxy that has said no would take the client's next bytes for a new request, which we have not judged. */
static const char *await_consent(const struct carrier *carrier, GString *answer) {
    for (char byte; !answer->len || !proxy_head_size(answer->str, answer->len, answer->len - 1);) {
        if (answer->len == MAX_HEAD_SIZE || !await(carrier, carrier->server, POLLIN, NO_LIMIT) ||
            recv(carrier->server, &byte, 1, 0) != 1)
            return "it gave no answer";
        g_string_append_c(answer, byte);
    }
    g_string_truncate(answer, strcspn(answer->str, "\r\n"));
    return g_regex_match_simple("^HTTP/1\\.[01] 2\\d\\d", answer->str, G_REGEX_RAW, 0) ? NULL : answer->str;
}

static bool open_way(struct carrier *carrier) {
    const struct tunnel *tunnel = &carrier->tunnel;
    g_autoptr(GString) consent = g_string_new(NULL);
    const char *why = dial(carrier);
    if (!why && tunnel->head && !send_all(carrier, carrier->server, tunnel->head->str))
        why = g_strerror(errno);
    if (!why && tunnel->head && tunnel->kind == TUNNEL_CONNECT)
        why = await_consent(carrier, consent);
    if (!why)
        return tunnel->kind != TUNNEL_CONNECT ||
               send_all(carrier, tunnel->client, "HTTP/1.1 200 Connection established\r\n\r\n");
    g_autofree char *server = host_format(&tunnel->server),
                    *text = g_strdup_printf("cannot connect to %s: %s", server, why),
                    *answer = proxy_answer("502 Bad Gateway", text);
    if (tunnel->kind != TUNNEL_FORWARD)
        send_all(carrier, tunnel->client, answer);
    return false;
}

/* What is beyond the allowance is read and dropped. */
static void move(struct flow *flow, int from, int to) {
    bool is_empty = flow->start == flow->end;
    ssize_t size = is_empty ? recv(from, flow->bytes, sizeof flow->bytes, 0)
                            : send(to, flow->bytes + flow->start, flow->end - flow->start, MSG_NOSIGNAL);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= 0) {
        flow->is_over = true;
        shutdown(to, SHUT_WR);
    } else if (is_empty) {
        flow->start = 0;
        flow->end = (size_t)MIN(size, flow->allowance);
        flow->allowance -= (gint64)flow->end;
    } else {
        flow->start += (size_t)size;
    }
}

static void pump(struct carrier *carrier) {
    const int ends[] = {carrier->tunnel.client, carrier->server};
    struct flow *flows = carrier->flows;
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (!flows[0].is_over || !flows[1].is_over) {
        struct pollfd watched[3] = {[2] = {carrier->all->closed, POLLIN, 0}};
        for (int i = 0; i < 2; i++) {
            bool is_full = flows[i].start < flows[i].end;
            watched[i] =
                (struct pollfd){flows[i].is_over ? -1 : ends[i ^ is_full], is_full ? POLLOUT : POLLIN, 0};
        }
        if (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), NO_LIMIT)) < 0 || watched[2].revents)
            return;
        for (int i = 0; i < 2; i++)
            if (watched[i].revents)
                move(&flows[i], ends[i], ends[!i]);
    }
}

static void carrier_free(struct carrier *carrier) {
    descriptor_close(&carrier->tunnel.client);
    descriptor_close(&carrier->server);
    descriptor_close(&carrier->inside.user);
    descriptor_close(&carrier->inside.fd);
    g_clear_pointer(&carrier->tunnel.head, text_free_string);
    g_atomic_int_add(&carrier->all->count, -1);
    g_atomic_rc_box_release_full(carrier->all, clear_tunnels);
    g_free(carrier);
}

static void *carry(void *carrier) {
    if (open_way(carrier))
        pump(carrier);
    carrier_free(carrier);
    return NULL;
}

void tunnel_start(struct tunnels *tunnels, struct tunnel tunnel) {
    struct carrier *carrier = g_new0(struct carrier, 1);
    carrier->tunnel = tunnel;
    carrier->all = g_atomic_rc_box_acquire(tunnels);
    carrier->server = -1;
    carrier->inside = tunnel.inside
                          ? (struct network_namespace){fcntl(tunnel.inside->user, F_DUPFD_CLOEXEC, 0),
                                                       fcntl(tunnel.inside->fd, F_DUPFD_CLOEXEC, 0)}
                          : (struct network_namespace){-1, -1};
    carrier->flows[0].allowance = tunnel.max_sent;
    carrier->flows[1].allowance = G_MAXINT64;
    g_atomic_int_inc(&tunnels->count);
    g_autoptr(GThread) thread =
        tunnel.inside && carrier->inside.fd < 0 ? NULL : g_thread_try_new("tunnel", carry, carrier, NULL);
    if (!thread)
        carrier_free(carrier);
}
