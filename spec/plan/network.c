#include "spec/plan/network.h"

#include "spec/text/text.h"

#include <arpa/inet.h>
#include <string.h>

static bool is_name(const char *name) {
    return *name && *name != '.' && !strstr(name, "..") && !g_str_has_suffix(name, ".") &&
           !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-_.")];
}

/* Gives it the one spelling by which it is compared. */
static bool read_ipv6(struct host *host) {
    struct in6_addr address;
    return inet_pton(AF_INET6, host->name, &address) == 1 &&
           inet_ntop(AF_INET6, &address, host->name, sizeof host->name);
}

static bool split(const char *text, struct host *host) {
    bool has_brackets = *text == '[';
    const char *end = strchrnul(text, has_brackets ? ']' : ':'), *rest = end + (has_brackets && *end);
    size_t size = (size_t)(end - text) - has_brackets;
    guint64 port = 0;
    *host = (struct host){0};
    if (size > MAX_HOST_SIZE || (has_brackets && !*end) ||
        (*rest && (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 1, MAX_PORT, &port, NULL))))
        return false;
    size -= !has_brackets && size && end[-1] == '.';
    for (size_t i = 0; i < size; i++)
        host->name[i] = g_ascii_tolower(text[has_brackets + i]);
    host->port = (int)port;
    return !has_brackets || read_ipv6(host);
}

bool host_parse(const char *text, struct host *host) {
    return split(text, host) && (*text == '[' || is_name(host->name));
}

bool host_parse_pattern(const char *text, struct host *host) {
    return split(text, host) && (*text == '[' || g_str_equal(host->name, "*") ||
                                 is_name(host->name + (g_str_has_prefix(host->name, "*.") ? 2 : 0)));
}

bool host_of_url(const char *url, struct host *host) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    const char *name = uri ? g_uri_get_host(uri) : NULL;
    int scheme = name ? text_index((const char *[]){"http", "https", NULL}, g_uri_get_scheme(uri)) : -1;
    if (scheme < 0)
        return false;
    int usual = scheme ? 443 : 80, port = g_uri_get_port(uri) < 0 ? usual : g_uri_get_port(uri);
    g_autofree char *text = g_strdup_printf(strchr(name, ':') ? "[%s]:%d" : "%s:%d", name, port);
    return host_parse(text, host);
}

char *host_format(const struct host *host) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, strchr(host->name, ':') ? "[%s]" : "%s", host->name);
    if (host->port)
        g_string_append_printf(text, ":%d", host->port);
    return g_string_free(text, false);
}

bool host_is_local(const struct host *host) {
    return text_index((const char *[]){"localhost", "127.0.0.1", "::1", "0.0.0.0", NULL}, host->name) >= 0;
}

bool host_is_loopback(const struct host *host) {
    return host_is_local(host) ||
           (g_str_has_prefix(host->name, "127.") && g_hostname_is_ip_address(host->name));
}

static bool covers_name(const struct host *pattern, const struct host *host) {
    if (*pattern->name != '*')
        return g_str_equal(pattern->name, host->name);
    return !host_is_local(host) && g_str_has_suffix(host->name, pattern->name + 1);
}

bool host_covers(const struct host *pattern, const struct host *host) {
    return covers_name(pattern, host) && (!pattern->port || pattern->port == host->port);
}

static bool overlap(const struct host *a, const struct host *b, struct host *shared) {
    *shared = covers_name(a, b) ? *b : *a;
    shared->port = a->port ?: b->port;
    return host_covers(a, shared) && host_covers(b, shared);
}

struct network network_narrow(struct arena *arena, struct network a, struct network b) {
    struct network both = a.is_limited ? a : b;
    both.is_stated = a.is_stated || b.is_stated;
    if (!a.is_limited || !b.is_limited)
        return both;
    g_autoptr(GArray) hosts = g_array_sized_new(false, false, sizeof(struct host), 1);
    struct host shared;
    for (int i = 0; i < a.n_hosts; i++)
        for (int j = 0; j < b.n_hosts; j++)
            if (overlap(&a.hosts[i], &b.hosts[j], &shared))
                g_array_append_val(hosts, shared);
    both.hosts = arena_copy(arena, hosts->data, hosts->len * sizeof shared);
    both.n_hosts = (int)hosts->len;
    return both;
}

bool network_covers(struct network outer, struct network inner) {
    for (int i = 0; outer.is_limited && i < inner.n_hosts; i++) {
        bool is_covered = false;
        for (int j = 0; j < outer.n_hosts; j++)
            is_covered |= host_covers(&outer.hosts[j], &inner.hosts[i]);
        if (!is_covered)
            return false;
    }
    return !outer.is_limited || inner.is_limited;
}
