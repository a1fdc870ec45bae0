/* access.h: who may ask. Each check takes a header's value, or NULL if the request has none. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { TOKEN_BYTES = 32 };

struct access {
    const char *host; /* as it was given to listen on */
    bool is_loopback;
    char token[2 * TOKEN_BYTES + 1];
};

bool access_draw_token(struct access *access, GError **error);

/* False for a name that a stranger could have pointed at this machine, to pass a page off as ours. */
bool access_knows_host(const struct access *access, const char *host);
/* False for a request that another project's page made. */
bool access_is_own_origin(const char *origin, const char *host);
bool access_has_token(const struct access *access, const char *authorization);
