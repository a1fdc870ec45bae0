/* network.h: a network namespace that has only a loopback interface. Nothing but descriptors keeps it alive.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct network_namespace {
    int user; /* the user namespace that owns it, or -1 for ours; borrowed */
    int fd;
};

/* Sets `fd`, for the caller to close. It belongs in a worker. */
bool network_create(struct network_namespace *namespace, GError **error);
/* A non-blocking TCP socket in the namespace, or in ours for NULL. -1 with errno set. */
int network_socket(const struct network_namespace *namespace, int family);
/* Listens on a numeric address. A *port of 0 is set to a free one. -1 with errno set. */
int network_listen(const struct network_namespace *namespace, const char *address, int *port);
/* Whether anything accepts connections on that port of localhost. */
bool network_answers(const struct network_namespace *namespace, int port);
