#include "runner/sandbox/network.h"

#include "runner/store/files.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HELPER_STACK_SIZE = 256 << 10, SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* A process with threads cannot change its user namespace, so a helper does. It runs in our memory and may
 * only make system calls. It shares our descriptors, and so leaves us the one that it opens. */
struct errand {
    int (*open)(const struct errand *errand);
    struct network_namespace namespace;
    int family;
    int result, cause;
};

static int run_helper(void *data) {
    struct errand *errand = data;
    if (errand->namespace.user < 0 || setns(errand->namespace.user, CLONE_NEWUSER) == 0)
        errand->result = errand->open(errand);
    errand->cause = errno;
    return 0;
}

static int send_helper(struct errand errand) {
    g_autofree char *stack = g_malloc(HELPER_STACK_SIZE);
    errand.result = -1;
    pid_t helper =
        clone(run_helper, stack + HELPER_STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &errand);
    if (helper < 0)
        return -1;
    waitpid(helper, NULL, 0);
    errno = errand.cause;
    return errand.result;
}

static int open_namespace(G_GNUC_UNUSED const struct errand *errand) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    g_auto(Descriptor) control = unshare(CLONE_NEWNET) == 0 ? socket(AF_INET, SOCKET_TYPE, 0) : -1;
    return control >= 0 && ioctl(control, SIOCSIFFLAGS, &loopback) == 0
               ? open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)
               : -1;
}

bool network_create(struct network_namespace *namespace, GError **error) {
    namespace->fd = send_helper((struct errand){open_namespace, .namespace = *namespace});
    return namespace->fd >= 0 || fail_errno(error, "cannot make a network namespace");
}

static int open_socket(const struct errand *errand) {
    return setns(errand->namespace.fd, CLONE_NEWNET) == 0 ? socket(errand->family, SOCKET_TYPE, 0) : -1;
}

int network_socket(const struct network_namespace *namespace, int family) {
    return namespace ? send_helper((struct errand){open_socket, *namespace, .family = family})
                     : socket(family, SOCKET_TYPE, 0);
}

/* The port is in the same place in both. */
union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static union address address_of(const char *text, int port) {
    union address address = {
        .v6 = {.sin6_family = strchr(text, ':') ? AF_INET6 : AF_INET, .sin6_port = htons((uint16_t)port)}};
    inet_pton(address.any.sa_family, text,
              strchr(text, ':') ? (void *)&address.v6.sin6_addr : (void *)&address.v4.sin_addr);
    return address;
}

int network_listen(const struct network_namespace *namespace, const char *address, int *port) {
    union address bound = address_of(address, *port);
    g_auto(Descriptor) fd = network_socket(namespace, bound.any.sa_family);
    if (fd < 0 || bind(fd, &bound.any, sizeof bound) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &bound.any, &(socklen_t){sizeof bound}) != 0)
        return -1;
    *port = ntohs(bound.v4.sin_port);
    return g_steal_fd(&fd);
}

/* Over loopback, the handshake is done by the time that `connect` returns. A socket that was given the very
 * port that it calls is connected to itself. */
static bool answers_at(const struct network_namespace *namespace, union address address) {
    g_auto(Descriptor) fd = network_socket(namespace, address.any.sa_family);
    union address own = {0};
    return fd >= 0 && (connect(fd, &address.any, sizeof address) == 0 || errno == EINPROGRESS) &&
           getpeername(fd, &own.any, &(socklen_t){sizeof own}) == 0 &&
           getsockname(fd, &own.any, &(socklen_t){sizeof own}) == 0 && own.v4.sin_port != address.v4.sin_port;
}

bool network_answers(const struct network_namespace *namespace, int port) {
    return answers_at(namespace, address_of("127.0.0.1", port)) ||
           answers_at(namespace, address_of("::1", port));
}
