/* tunnel.h: carries one connection that has been allowed to its server. Each has a thread, since looking up a
 * name blocks, and since a download should not go through the loop. */
#pragma once

#include "runner/sandbox/network.h"
#include "spec/plan/network.h"

/* The tunnels of one proxy. */
struct tunnels *tunnels_new(GError **error);
/* Ends them all, and does not wait for that. */
void tunnels_close(struct tunnels *tunnels);
int tunnels_count(struct tunnels *tunnels);

struct tunnel {
    int client; /* a non-blocking socket */
    struct host server;
    enum tunnel_kind {
        TUNNEL_FORWARD, /* the client knows of no proxy */
        TUNNEL_REQUEST, /* it awaits the server's answer to `head` */
        TUNNEL_CONNECT, /* it awaits ours; a `head` asks the server, which is a proxy too, for its own */
    } kind;
    GString *head; /* to send first, or NULL */
    /* Optional: where a loopback address is, if not on the machine. The tunnel keeps a copy. */
    const struct network_namespace *inside;
    gint64 max_sent; /* how many of the client's bytes may follow */
};

/* Takes the client and the head. */
void tunnel_start(struct tunnels *tunnels, struct tunnel tunnel);
