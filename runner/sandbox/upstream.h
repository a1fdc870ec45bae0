/* upstream.h: the user's own proxy, as fleetrun's environment names it. A plan's `env` has no say, since it
 * could then send anything anywhere. */
#pragma once

#include "runner/sandbox/proxy_request.h"

struct upstream {
    struct host host; /* its name is empty if the request goes directly */
    char *headers;    /* that it needs, each with its line end; for the caller to free */
};

/* False if the variable names a proxy of a kind that we cannot use. */
bool upstream_find(const struct proxy_request *request, struct upstream *upstream);
