/* listener.h: the socket that the server listens on, and how to reach it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct listener {
    int fd; /* the caller's to close or hand on */
    bool is_loopback;
    char *url;
} Listener;

/* `host` is a name or an address; port 0 is any that is free. Clear `listener` either way. */
bool listener_open(struct listener *listener, const char *host, int port, GError **error);
void listener_clear(struct listener *listener);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listener, listener_clear)

/* For an address as text, with no brackets. */
bool address_is_loopback(const char *address);
