#include "runner/serve/access.h"

#include "runner/serve/listener.h"
#include "spec/text/failure.h"

#include <nettle/base16.h>
#include <nettle/memops.h>
#include <string.h>
#include <unistd.h>

#define SCHEME "Bearer "

bool access_draw_token(struct access *access, GError **error) {
    uint8_t bytes[TOKEN_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return fail_errno(error, "cannot draw a token");
    base16_encode_update(access->token, sizeof bytes, bytes);
    access->token[sizeof access->token - 1] = 0;
    return true;
}

static bool same_name(const char *left, const char *right) {
    return g_ascii_strcasecmp(left, right) == 0;
}

/* Any port will do, since a tunnel may have changed it. */
bool access_knows_host(const struct access *access, const char *host) {
    if (!host || strpbrk(host, "@/?#%"))
        return false;
    g_autofree char *url = g_strconcat("http://", host, NULL), *name = NULL;
    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, NULL, NULL))
        return false;
    if (same_name(name, "localhost") || same_name(name, access->host) || address_is_loopback(name))
        return true;
    g_autofree char *local_name = g_strconcat(g_get_host_name(), ".local", NULL);
    return !access->is_loopback && (g_hostname_is_ip_address(name) || same_name(name, g_get_host_name()) ||
                                    same_name(name, local_name));
}

bool access_is_own_origin(const char *origin, const char *host) {
    g_autofree char *own = g_strconcat("http://", host, NULL);
    return !origin || same_name(origin, own);
}

bool access_has_token(const struct access *access, const char *authorization) {
    size_t scheme = strlen(SCHEME), size = sizeof access->token - 1;
    return authorization && strlen(authorization) == scheme + size &&
           g_ascii_strncasecmp(authorization, SCHEME, scheme) == 0 &&
           memeql_sec(authorization + scheme, access->token, size);
}
