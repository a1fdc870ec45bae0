#include "runner/serve/listener.h"

#include "spec/text/failure.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

bool address_is_loopback(const char *address) {
    return g_hostname_is_ip_address(address) &&
           (g_str_has_prefix(address, "127.") || g_str_equal(address, "::1"));
}

static int listen_at(const struct addrinfo *address) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static void describe(struct listener *listener) {
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char address[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listener->fd, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, address, sizeof address, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool everywhere = g_str_equal(address, "0.0.0.0") || g_str_equal(address, "::");
    const char *host = everywhere ? g_get_host_name() : address;
    listener->is_loopback = address_is_loopback(address);
    listener->url = g_uri_join(G_URI_FLAGS_NONE, "http", NULL, host, (int)g_ascii_strtoll(port, NULL, 10),
                               "/", NULL, NULL);
}

bool listener_open(struct listener *listener, const char *host, int port, GError **error) {
    g_autofree char *service = g_strdup_printf("%d", port);
    g_autoptr(Addresses) addresses = NULL;
    *listener = (struct listener){.fd = -1};
    int problem = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (problem)
        return fail(error, "cannot find the host '%s': %s" HINT "give --host an address of this machine",
                    host, gai_strerror(problem));
    for (const struct addrinfo *address = addresses; address && listener->fd < 0; address = address->ai_next)
        listener->fd = listen_at(address);
    if (listener->fd < 0)
        return fail(error, "cannot listen on %s, port %d: %s" HINT "%s", host, port, g_strerror(errno),
                    errno == EADDRINUSE || errno == EACCES ? "give another --port, or 0 for any"
                                                           : "give --host an address of this machine");
    describe(listener);
    return true;
}

void listener_clear(struct listener *listener) {
    g_free(listener->url);
}
