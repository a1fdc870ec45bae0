#include "runner/serve/server.h"

#include "spec/text/failure.h"
#include "spec/text/json.h"

#include <dlfcn.h>
#include <microhttpd.h>

enum { MAX_CONNECTIONS = 512, MAX_FROM_ONE_ADDRESS = 64, REQUEST_BYTES = 32 << 10, IDLE_SECONDS = 10 };

/* Loaded on demand, so that other commands don't wait for it and its TLS library. */
static struct {
    typeof(MHD_start_daemon) *start_daemon;
    typeof(MHD_stop_daemon) *stop_daemon;
    typeof(MHD_lookup_connection_value) *lookup_connection_value;
    typeof(MHD_create_response_from_buffer_with_free_callback)
        *create_response_from_buffer_with_free_callback;
    typeof(MHD_add_response_header) *add_response_header;
    typeof(MHD_queue_response) *queue_response;
    typeof(MHD_destroy_response) *destroy_response;
} mhd;

struct server {
    struct MHD_Daemon *daemon;
    server_handler *handler;
    void *data;
};

static bool load_library(GError **error) {
    void *library = dlopen("libmicrohttpd.so.12", RTLD_LAZY);
#define LOAD(name) (mhd.name = dlsym(library, "MHD_" #name))
    bool loaded = library && LOAD(start_daemon) && LOAD(stop_daemon) && LOAD(lookup_connection_value) &&
                  LOAD(create_response_from_buffer_with_free_callback) && LOAD(add_response_header) &&
                  LOAD(queue_response) && LOAD(destroy_response);
#undef LOAD
    return loaded || fail(error, "cannot load libmicrohttpd.so.12" HINT
                                 "install libmicrohttpd; Debian calls it libmicrohttpd12");
}

const char *request_header(const struct request *request, const char *name) {
    return mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_argument(const struct request *request, const char *name) {
    return mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void response_refuse(struct response *response, enum http_status status, const char *message) {
    g_autofree char *text = g_utf8_make_valid(message, -1);
    response->status = status;
    json_put_text(g_string_assign(response->body, "{"), "error", text);
    g_string_append_c(response->body, '}');
}

/* Takes what `response` owns. */
static enum MHD_Result send_response(struct MHD_Connection *connection, struct response *response) {
    g_autofree char *etag = response->etag;
    const char *const headers[][2] = {
        {"Content-Type", response->type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"ETag", etag},
        {"Allow", response->allow},
        {"WWW-Authenticate", response->status == HTTP_UNAUTHORIZED ? "Bearer" : NULL},
    };
    size_t size = response->body->len;
    char *bytes = g_string_free(response->body, false);
    struct MHD_Response *reply = mhd.create_response_from_buffer_with_free_callback(size, bytes, g_free);
    if (!reply) {
        g_free(bytes);
        return MHD_NO;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        if (headers[i][1])
            mhd.add_response_header(reply, headers[i][0], headers[i][1]);
    enum MHD_Result result = mhd.queue_response(connection, response->status, reply);
    mhd.destroy_response(reply);
    return result;
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, G_GNUC_UNUSED const char *version,
                                  G_GNUC_UNUSED const char *upload, G_GNUC_UNUSED size_t *upload_size,
                                  void **seen) {
    struct server *server = data;
    const struct request request = {method, path, connection};
    bool has_body = request_header(&request, "Transfer-Encoding") ||
                    !g_str_equal(request_header(&request, "Content-Length") ?: "0", "0");
    /* An answer to the first call, which brings the headers, closes the connection with the rest unread. */
    if (!*seen && !has_body) {
        *seen = server;
        return MHD_YES;
    }
    struct response response = {.status = HTTP_OK, .type = "application/json", .body = g_string_new(NULL)};
    if (has_body)
        response_refuse(&response, HTTP_TOO_LARGE, "a request may have no body");
    else
        server->handler(server->data, &request, &response);
    return send_response(connection, &response);
}

struct server *server_start(const struct listener *listener, server_handler *handler, void *data,
                            GError **error) {
    if (!load_library(error))
        return NULL;
    g_autofree struct server *server = g_new(struct server, 1);
    *server = (struct server){.handler = handler, .data = data};
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener->fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        /* On loopback all clients have one address. */
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, listener->is_loopback ? 0 : MAX_FROM_ONE_ADDRESS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = mhd.start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
                                      server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (!server->daemon) {
        fail_errno(error, "cannot start the server");
        return NULL;
    }
    return g_steal_pointer(&server);
}

void server_stop(struct server *server) {
    mhd.stop_daemon(server->daemon);
    g_free(server);
}
