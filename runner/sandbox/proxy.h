/* proxy.h: the one way out of a network namespace. It listens inside, and connects from outside to the hosts
 * that it has been told to allow. For the main loop only, which it never blocks. */
#pragma once

#include "runner/process/spawn.h"
#include "runner/sandbox/network.h"
#include "spec/plan/network.h"

struct proxy_settings {
    struct network_namespace namespace; /* borrowed */
    bool keeps_localhost; /* for the servers inside, even if the machine's own is allowed on every port */
    void (*on_refusal)(void *data, const struct host *host); /* before the client hears of it */
    void *data;
};

struct proxy *proxy_new(struct proxy_settings settings, GError **error);
/* Ends its connections too. */
void proxy_free(struct proxy *proxy);

/* A port of the machine's loopback also appears at the same address inside, for clients that use no proxy. */
bool proxy_allow(struct proxy *proxy, const struct host *pattern, GError **error);

/* Whether anything accepts connections on that port of localhost: inside, or on the machine for no proxy. */
bool proxy_finds_server(const struct proxy *proxy, int port);

/* Points the invocation's variables at the proxy, and returns the namespace for it to join. */
int proxy_enter(const struct proxy *proxy, struct invocation *invocation);
