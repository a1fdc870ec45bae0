#include "runner/sandbox/proxy_request.h"

#include "spec/text/text.h"

#include <string.h>

#define SCHEME "http://"
enum { HTTP_PORT = 80 };

size_t proxy_head_size(const char *bytes, size_t size, size_t searched) {
    for (size_t i = MAX(searched, 2); i < size; i++)
        if (bytes[i] == '\n' && (bytes[i - 1] == '\n' || (bytes[i - 1] == '\r' && bytes[i - 2] == '\n')))
            return i + 1;
    return 0;
}

static bool is_token(const char *text, size_t size) {
    return size && strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~") == size;
}

static bool read_target(const char *target, struct proxy_request *request) {
    if (request->is_tunnel)
        return host_parse(target, &request->host) && request->host.port;
    if (g_ascii_strncasecmp(target, SCHEME, strlen(SCHEME)) != 0)
        return false;
    target += strlen(SCHEME);
    g_autofree char *authority = g_strndup(target, strcspn(target, "/?"));
    const char *path = target + strlen(authority);
    request->path = g_strconcat(*path == '/' ? "" : "/", path, NULL);
    bool is_sound = host_parse(authority, &request->host);
    request->host.port = request->host.port ?: HTTP_PORT;
    return is_sound;
}

static bool read_request_line(const char *line, struct proxy_request *request) {
    g_auto(GStrv) words = g_strsplit(line, " ", 4);
    if (g_strv_length(words) != 3 || strchr(line, '\t') || !is_token(words[0], strlen(words[0])) ||
        text_index((const char *[]){"HTTP/1.0", "HTTP/1.1", NULL}, words[2]) < 0)
        return false;
    request->method = g_strdup(words[0]);
    request->version = g_strdup(words[2]);
    request->is_tunnel = g_str_equal(words[0], "CONNECT");
    return read_target(words[1], request);
}

/* A body with two sizes could end in one place for us, and in another for the next proxy. */
static bool read_header(const char *line, struct proxy_request *request, int *sizes) {
    static const char *const replaced[] = {"host",       "connection",          "proxy-connection",
                                           "keep-alive", "proxy-authorization", NULL};
    size_t size = strcspn(line, ":");
    if (!line[size] || !is_token(line, size))
        return false;
    g_autofree char *name = g_ascii_strdown(line, (gssize)size), *value = g_strdup(line + size + 1);
    if (text_index(replaced, name) < 0)
        g_string_append_printf(request->headers, "%s\r\n", line);
    if (g_str_equal(name, "content-length"))
        return !(*sizes)++ &&
               g_ascii_string_to_signed(g_strstrip(value), 10, 0, G_MAXINT64, &request->body_size, NULL);
    if (!g_str_equal(name, "transfer-encoding"))
        return true;
    request->body_size = -1;
    return !(*sizes)++;
}

bool proxy_request_parse(const char *head, size_t size, struct proxy_request *request) {
    *request = (struct proxy_request){.headers = g_string_new(NULL)};
    int sizes = 0;
    for (const char *start = head, *end; (end = memchr(start, '\n', (size_t)(head + size - start)));
         start = end + 1) {
        size_t length = (size_t)(end - start) - (end > start && end[-1] == '\r');
        if (!length)
            return start != head;
        g_autofree char *line = g_strndup(start, length);
        if (strcspn(line, "\r\v\f") != length ||
            !(start == head ? read_request_line(line, request) : read_header(line, request, &sizes)))
            return false;
    }
    return false;
}

void proxy_request_clear(struct proxy_request *request) {
    g_free(request->method);
    g_free(request->path);
    g_free(request->version);
    g_clear_pointer(&request->headers, text_free_string);
}

void proxy_request_write(const struct proxy_request *request, const char *for_proxy, GString *out) {
    struct host host = request->host;
    host.port = request->is_tunnel || host.port != HTTP_PORT ? host.port : 0;
    g_autofree char *authority = host_format(&host);
    if (request->is_tunnel)
        g_string_append_printf(out, "CONNECT %s HTTP/1.1\r\n", authority);
    else
        g_string_append_printf(out, "%s %s%s%s %s\r\n%sConnection: close\r\n", request->method,
                               for_proxy ? SCHEME : "", for_proxy ? authority : "", request->path,
                               request->version, request->headers->str);
    g_string_append_printf(out, "Host: %s\r\n%s\r\n", authority, for_proxy ?: "");
}

char *proxy_answer(const char *status, const char *text) {
    return g_strdup_printf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                           "Connection: close\r\n\r\nfleetrun: %s\n",
                           status, strlen("fleetrun: \n") + strlen(text), text);
}
