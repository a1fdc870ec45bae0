/* server.h: HTTP, by libmicrohttpd. One thread of its own calls the handler, and never waits for a client.
 * No request may have a body. */
#pragma once

#include "runner/serve/listener.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_ACCEPTED = 202,
    HTTP_NOT_MODIFIED = 304,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_CONFLICT = 409,
    HTTP_TOO_LARGE = 413,
    HTTP_FAULT = 500,
};

struct request {
    const char *method, *path;
    struct MHD_Connection *connection;
};

/* Each is NULL if the request has none. */
const char *request_header(const struct request *request, const char *name);
const char *request_argument(const struct request *request, const char *name);

/* A handler gets one that is 200 and JSON, with an empty body. */
struct response {
    enum http_status status;
    const char *type, *allow;
    char *etag; /* the server frees it */
    GString *body;
};

/* Makes the response {"error": message}. */
void response_refuse(struct response *response, enum http_status status, const char *message);

typedef void server_handler(void *data, const struct request *request, struct response *response);

/* Takes the listener's socket. */
struct server *server_start(const struct listener *listener, server_handler *handler, void *data,
                            GError **error);
/* Closes every connection. The handler is not called again. */
void server_stop(struct server *server);
