/* client.h: a client of an AntLegion bus, protocols 2.0 and 3.0, with its copy of the log.
 *
 * Calls block: a request takes at most 3 s for /info and 15 s otherwise. Use a bus from one thread at a time.
 * Errors are in the domain BUS_ERROR, on one printable line before any hint, and never hold the token. */
#pragma once

#include "runner/bus/fold.h"
#include "spec/plan/fleet.h"
#include "spec/text/failure.h"
#include "spec/text/mask.h"

#define BUS_ERROR g_quark_from_static_string("fleetrun-bus")
/* BUS_HTTP is a status that may pass, such as 503; BUS_REJECTED one that the same request would get again. */
enum bus_failure { BUS_UNKNOWN, BUS_REFUSED, BUS_DNS, BUS_TIMEOUT, BUS_HTTP, BUS_REJECTED, BUS_NOT_A_BUS };
/* "refused", "dns", "timeout", "http" (both kinds), "not-a-bus" or "unknown". */
const char *bus_failure_name(const GError *error);

/* Read its fields freely. */
typedef struct bus {
    char *url, *author;
    struct mask *mask;       /* of the token, or NULL */
    struct fold_rules rules; /* as of the last ping; the protocol is 0 before it */
    struct bus_log *log;     /* as of the last sync */
    /* How often a sync found the log replaced. Any call that syncs may raise it, and then every fact and
     * lifecycle from before is freed. */
    unsigned resets;
    struct http *http;
    gint64 claim_timeout; /* the fleet's */
} Bus;

/* Connects to nothing yet. With no `author` in the settings, it is fleetrun@HOST. */
struct bus *bus_new(const struct bus_settings *settings, GError **error);
void bus_free(struct bus *bus);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bus, bus_free)

/* Gives the bus's /info, and sets the rules from it. */
json_t *bus_ping(struct bus *bus, GError **error);

/* Appends a fact, and gives its receipt: `seq`, `id`, `recv`. `payload` and `refs` are borrowed, and may be
 * NULL. A request that fails is sent up to three times, unchanged, so the fact is stored at most once. */
json_t *bus_publish(struct bus *bus, const char *type, json_t *payload, json_t *refs, GError **error);

struct bus_filter {
    gint64 since, limit;
    const char *type, *author, *ref, *ref_value; /* each may be NULL; `type` is a glob */
};
/* A list of the first `limit` facts that match. It leaves the log alone. */
json_t *bus_query(struct bus *bus, struct bus_filter filter, GError **error);

/* Brings the log up to date, and pings when it starts from nothing. One request if nothing is new. */
bool bus_sync(struct bus *bus, GError **error);
/* This machine's clock, in the bus's unit. */
double bus_now(void);
/* By the log as it is, and that clock. */
struct lifecycle bus_state(const struct bus *bus, const char *id);

/* Each appends its fact, syncs past it, and folds. True says only that the bus answered: ask `after` who won,
 * with lifecycle_is(). A claim that lost is released. Claim again to renew. */
bool bus_claim(struct bus *bus, const char *id, struct lifecycle *after, GError **error);
bool bus_release(struct bus *bus, const char *id, struct lifecycle *after, GError **error);
/* Syncs first, and appends nothing unless this author holds the claim. `payload` may be NULL. */
bool bus_resolve(struct bus *bus, const char *id, json_t *payload, struct lifecycle *after, GError **error);
