#include "runner/mcp/protocol.h"

#include "runner/mcp/call.h"
#include "spec/text/text.h"
#include "spec/version.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
};
enum { BLOCK = 64 * 1024, TICK_MS = 200, FROM_CLIENT = 0, TO_CLIENT, FROM_CALLS };
#define PROGRESS_INTERVAL G_TIME_SPAN_SECOND
#define LAST_CALLS_PATIENCE (2 * G_TIME_SPAN_SECOND) /* once stdin has ended */

static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL};

struct call {
    json_t *id, *progress_token;
    pid_t pid;
    int reply;
    GString *received;
    gint64 started, reported;
};

struct server {
    const struct mcp_tool *const *tools;
    const struct plan_bounds *bounds;
    const char *instructions;
    GString *in, *out;
    bool skips_line; /* which is too long, and has been refused */
    gint64 deadline; /* 0 until stdin ends */
    GPtrArray *calls;
};

static void call_free(void *data) {
    struct call *call = data;
    kill(call->pid, SIGKILL);
    waitpid(call->pid, NULL, 0);
    close(call->reply);
    g_string_free(call->received, true);
    json_decref(call->id);
    json_decref(call->progress_token);
    g_free(call);
}

/* Each of these takes its last argument. */
static void send_message(struct server *server, json_t *message) {
    g_autoptr(GString) line = g_string_new(NULL);
    json_object_set_new(message, "jsonrpc", json_string("2.0"));
    json_put(line, NULL, message);
    json_decref(message);
    g_string_append_c(g_string_append(server->out, line->str), '\n');
}

static void send_result(struct server *server, json_t *id, json_t *result) {
    send_message(server, json_pack("{sO so}", "id", id, "result", result));
}

static void send_envelope(struct server *server, json_t *id, json_t *envelope) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, envelope);
    send_result(server, id,
                json_pack("{s[{ss ss}] sb so}", "content", "type", "text", "text", text->str, "isError",
                          !json_flag(envelope, "ok"), "structuredContent", envelope));
}

static void send_error(struct server *server, json_t *id, enum rpc_error code, const char *what,
                       const char *detail) {
    g_autofree char *line = text_one_line(detail ?: "", 200);
    send_message(server,
                 json_pack("{sO? s{si ss+}}", "id", id, "error", "code", code, "message", what, line));
}

static void initialize(struct server *server, json_t *id, json_t *params) {
    int asked = text_index(versions, json_text(params, "protocolVersion") ?: "");
    send_result(server, id,
                json_pack("{ss s{s{}} s{ss ss} ss}", "protocolVersion", versions[MAX(asked, 0)],
                          "capabilities", "tools", "serverInfo", "name", "fleetrun", "version",
                          FLEETRUN_VERSION, "instructions", server->instructions));
}

static void ping(struct server *server, json_t *id, G_GNUC_UNUSED json_t *params) {
    send_result(server, id, json_object());
}

static void list_tools(struct server *server, json_t *id, G_GNUC_UNUSED json_t *params) {
    json_t *list = json_array();
    for (const struct mcp_tool *const *tool = server->tools; *tool; tool++)
        json_array_append_new(list, call_describe(*tool));
    send_result(server, id, json_pack("{so}", "tools", list));
}

static void start_call(struct server *server, json_t *id, json_t *params, const struct mcp_tool *tool) {
    g_autoptr(json_t) arguments = json_incref(json_object_get(params, "arguments")) ?: json_object();
    struct call call = {.started = g_get_monotonic_time()};
    call.pid = call_start(tool, server->bounds, arguments, &call.reply);
    if (call.pid < 0) {
        send_envelope(server, id, call_refusal(MCP_FAULT, g_strerror(errno)));
        return;
    }
    call.id = json_incref(id);
    call.progress_token = json_incref(json_object_get(json_object_get(params, "_meta"), "progressToken"));
    call.received = g_string_new(NULL);
    g_ptr_array_add(server->calls, g_memdup2(&call, sizeof call));
}

static void call_tool(struct server *server, json_t *id, json_t *params) {
    const struct mcp_tool *const *tool = server->tools;
    while (*tool && g_strcmp0((*tool)->name, json_text(params, "name")) != 0)
        tool++;
    if (!*tool)
        send_error(server, id, RPC_INVALID_PARAMS, "unknown tool: ", json_text(params, "name"));
    else if (server->calls->len == MCP_CALL_LIMIT)
        send_envelope(server, id, call_refusal(MCP_BUSY, "too many calls are under way" HINT "wait for one"));
    else
        start_call(server, id, params, *tool);
}

static void cancel_call(struct server *server, const json_t *id) {
    for (guint i = server->calls->len; i--;)
        if (json_equal(((const struct call *)server->calls->pdata[i])->id, id))
            g_ptr_array_remove_index(server->calls, i);
}

static void take_request(struct server *server, json_t *id, const char *method, json_t *params) {
    static const struct {
        const char *name;
        void (*answer)(struct server *server, json_t *id, json_t *params);
    } methods[] = {
        {"initialize", initialize}, {"ping", ping}, {"tools/list", list_tools}, {"tools/call", call_tool}};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        if (g_str_equal(methods[i].name, method)) {
            methods[i].answer(server, id, params);
            return;
        }
    }
    send_error(server, id, RPC_METHOD_NOT_FOUND, "unknown method: ", method);
}

static void take_line(struct server *server, const char *line, size_t size) {
    if (strspn(line, " \t\r") >= size)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) message = json_parse(line, size, &error);
    json_t *id = json_object_get(message, "id"), *params = json_object_get(message, "params");
    const char *method = json_text(message, "method");
    bool has_id = json_is_string(id) || json_is_integer(id);
    if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
        return; /* a response, though we ask nothing */
    if (!message)
        send_error(server, NULL, RPC_PARSE_ERROR, "this is no JSON: ", error->message);
    else if (!method || (id && !has_id) || g_strcmp0(json_text(message, "jsonrpc"), "2.0") != 0)
        send_error(server, has_id ? id : NULL, RPC_INVALID_REQUEST, "this is no single JSON-RPC 2.0 request",
                   NULL);
    else if (id)
        take_request(server, id, method, params);
    else if (g_str_equal(method, "notifications/cancelled"))
        cancel_call(server, json_object_get(params, "requestId"));
}

/* False at the end of the stream. */
static bool read_more(int fd, GString *text) {
    char block[BLOCK];
    ssize_t size = read(fd, block, sizeof block);
    g_string_append_len(text, block, MAX(size, 0));
    return size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));
}

static void read_client(struct server *server) {
    GString *in = server->in;
    size_t start = 0, searched = in->len;
    if (!read_more(STDIN_FILENO, in)) {
        server->deadline = g_get_monotonic_time() + LAST_CALLS_PATIENCE;
        g_string_append_c(in, '\n');
    }
    for (;;) {
        const char *newline = memchr(in->str + searched, '\n', in->len - searched);
        size_t end = newline ? (size_t)(newline - in->str) : in->len;
        if (end - start > MCP_MESSAGE_LIMIT && !server->skips_line) {
            send_error(server, NULL, RPC_INVALID_REQUEST, "the message is longer than 8 MiB", NULL);
            server->skips_line = true;
        }
        if (!newline)
            break;
        if (!server->skips_line)
            take_line(server, in->str + start, end - start);
        server->skips_line = false;
        start = searched = end + 1;
    }
    g_string_erase(in, 0, server->skips_line ? -1 : (gssize)start);
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
static bool write_client(struct server *server) {
    ssize_t size = write(STDOUT_FILENO, server->out->str, MIN(server->out->len, PIPE_BUF));
    g_string_erase(server->out, 0, MAX(size, 0));
    return size >= 0 || errno == EINTR || errno == EAGAIN;
}

/* False once it is over. Progress is the time spent, which keeps a client from giving up on a long run. */
static bool attend(struct server *server, struct call *call, bool readable) {
    if (readable && !read_more(call->reply, call->received)) {
        send_envelope(server, call->id,
                      json_parse(call->received->str, call->received->len, NULL)
                          ?: call_refusal(MCP_FAULT, "the call's process died"));
        return false;
    }
    gint64 progress = (g_get_monotonic_time() - call->started) / PROGRESS_INTERVAL;
    if (call->progress_token && progress > call->reported && !server->out->len) {
        call->reported = progress;
        send_message(server,
                     json_pack("{ss s{sO sI}}", "method", "notifications/progress", "params", "progressToken",
                               call->progress_token, "progress", (json_int_t)progress));
    }
    return true;
}

static bool take_turn(struct server *server) {
    GPtrArray *calls = server->calls;
    bool listens = !server->deadline && server->out->len < MCP_MESSAGE_LIMIT;
    struct pollfd fds[FROM_CALLS + MCP_CALL_LIMIT] = {
        [FROM_CLIENT] = {.fd = listens ? STDIN_FILENO : -1, .events = POLLIN},
        [TO_CLIENT] = {.fd = server->out->len ? STDOUT_FILENO : -1, .events = POLLOUT},
    };
    for (guint i = 0; i < calls->len; i++)
        fds[FROM_CALLS + i] = (struct pollfd){((const struct call *)calls->pdata[i])->reply, POLLIN, 0};
    (void)poll(fds, FROM_CALLS + calls->len, calls->len ? TICK_MS : -1);
    bool gives_up = server->deadline && g_get_monotonic_time() > server->deadline;
    for (guint i = calls->len; i--;)
        if (!attend(server, calls->pdata[i], fds[FROM_CALLS + i].revents) || gives_up)
            g_ptr_array_remove_index(calls, i);
    if (fds[FROM_CLIENT].revents)
        read_client(server);
    return (!fds[TO_CLIENT].revents || write_client(server)) &&
           (!server->deadline || calls->len || server->out->len);
}

void mcp_serve(const struct mcp_tool *const *tools, const struct plan_bounds *bounds,
               const char *instructions) {
    g_autoptr(GString) in = g_string_new(NULL), out = g_string_new(NULL);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(call_free);
    struct server server = {tools, bounds, instructions, in, out, .calls = calls};
    while (take_turn(&server)) {
    }
}
