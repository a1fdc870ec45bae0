#include "runner/sandbox/upstream.h"

#include <arpa/inet.h>
#include <string.h>

static const char *setting(const char *name) {
    g_autofree char *upper = g_ascii_strup(name, -1);
    const char *value = g_getenv(name);
    value = value && *value ? value : g_getenv(upper);
    return value && *value ? value : NULL;
}

/* A range such as 10.0.0.0/8. */
static bool is_in_range(const char *range, const struct host *host) {
    g_auto(GStrv) parts = g_strsplit(range, "/", 2);
    struct in_addr first, address;
    guint64 bits = 0;
    return g_strv_length(parts) == 2 && g_ascii_string_to_unsigned(parts[1], 10, 1, 32, &bits, NULL) &&
           inet_pton(AF_INET, parts[0], &first) == 1 && inet_pton(AF_INET, host->name, &address) == 1 &&
           !(ntohl(first.s_addr ^ address.s_addr) >> (32 - bits));
}

/* There, a name stands for those below it too. */
static bool is_exempt(const struct host *host) {
    g_auto(GStrv) entries = g_strsplit_set(setting("no_proxy") ?: "", ", ", -1);
    for (char **entry = entries; *entry; entry++) {
        const char *name = *entry + strspn(*entry, "*.");
        g_autofree char *below = g_strconcat("*.", name, NULL);
        struct host pattern;
        if (g_str_equal(*entry, "*") || is_in_range(name, host) ||
            (host_parse(name, &pattern) && host_covers(&pattern, host)) ||
            (*name && host_parse_pattern(below, &pattern) && host_covers(&pattern, host)))
            return true;
    }
    return host_is_loopback(host);
}

bool upstream_find(const struct proxy_request *request, struct upstream *upstream) {
    const char *given = setting(request->is_tunnel ? "https_proxy" : "http_proxy") ?: setting("all_proxy");
    *upstream = (struct upstream){0};
    if (!given || is_exempt(&request->host))
        return true;
    g_autofree char *url = g_strconcat(strstr(given, "://") ? "" : "http://", given, NULL), *login = NULL;
    if (g_strcmp0(g_uri_peek_scheme(url), "http") != 0 || !host_of_url(url, &upstream->host))
        return false;
    g_uri_split(url, G_URI_FLAGS_PARSE_RELAXED, NULL, &login, NULL, NULL, NULL, NULL, NULL, NULL);
    g_autofree char *encoded = login ? g_base64_encode((const guchar *)login, strlen(login)) : NULL;
    upstream->headers = login ? g_strdup_printf("Proxy-Authorization: Basic %s\r\n", encoded) : g_strdup("");
    return true;
}
