/* network.h: where a node's processes may connect, and the patterns of hosts that say so. */
#pragma once

#include "spec/text/arena.h"

#include <stdbool.h>

enum { MAX_HOST_SIZE = 253, MAX_PORT = 65535 };

/* A host with a port. As a pattern, its name may be `*` or start with `*.`, and a port of 0 stands for all.
 */
struct host {
    char name[MAX_HOST_SIZE + 1]; /* in lower case, with no brackets and no final dot */
    int port;                     /* 0 if none was given */
};

/* Reads NAME, NAME:PORT, [IPV6] or [IPV6]:PORT. */
bool host_parse(const char *text, struct host *host);
bool host_parse_pattern(const char *text, struct host *host);
/* The host of an http or https address, with its scheme's port if it gives none. */
bool host_of_url(const char *url, struct host *host);
/* As host_parse reads it. The caller frees it. */
char *host_format(const struct host *host);
/* Whether it is one of the usual names by which a machine calls itself. `*` does not cover those. */
bool host_is_local(const struct host *host);
/* Whether it is local, or has any other loopback address. */
bool host_is_loopback(const struct host *host);
bool host_covers(const struct host *pattern, const struct host *host);

struct network {
    bool is_stated;  /* by the node or its role, if only as `any` */
    bool is_limited; /* to `hosts` */
    const struct host *hosts;
    int n_hosts;
};

/* What both allow. */
struct network network_narrow(struct arena *arena, struct network a, struct network b);
bool network_covers(struct network outer, struct network inner);
