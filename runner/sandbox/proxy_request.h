/* proxy_request.h: the head of a request to an HTTP proxy: a CONNECT, or any method with an http address. */
#pragma once

#include "spec/plan/network.h"

enum { MAX_HEAD_SIZE = 64 << 10 };

typedef struct proxy_request {
    struct host host; /* always with a port */
    bool is_tunnel;
    char *method, *path, *version; /* `path` is NULL for a tunnel */
    GString *headers; /* to pass on, each with its line end: all but Host and those of this hop */
    gint64 body_size; /* -1 if the head does not say */
} ProxyRequest;

/* The size of the head that `bytes` start with, or 0 if its end has not come. The first `searched` of them
 * were given before. */
size_t proxy_head_size(const char *bytes, size_t size, size_t searched);
/* Clear the request either way. */
bool proxy_request_parse(const char *head, size_t size, struct proxy_request *request);
void proxy_request_clear(struct proxy_request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ProxyRequest, proxy_request_clear)

/* Appends the head to send on: to the server, or to another proxy if `for_proxy`, which is then any more
 * header lines. It names only the request's own host, and asks for the connection to end with the answer. */
void proxy_request_write(const struct proxy_request *request, const char *for_proxy, GString *out);
/* A whole answer of the proxy's own. The caller frees it. */
char *proxy_answer(const char *status, const char *text);
