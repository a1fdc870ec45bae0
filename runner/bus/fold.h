/* fold.h: who owns a fact. The bus decides nothing: every reader replays the log by the same rules.
 * Times are in seconds, as on the wire, so that all readers round alike. */
#pragma once

#include "runner/bus/log.h"

struct fold_rules {
    int protocol; /* 2 or 3 */
    double claim_timeout;
};

enum fact_state { FACT_OPEN, FACT_CLAIMED, FACT_RESOLVED, FACT_DEAD };
extern const char *const fact_state_names[];

/* Its pointers are the log's. */
struct lifecycle {
    enum fact_state state;
    const char *owner;        /* or NULL */
    const struct fact *cause; /* the winning claim, the resolve or the tombstone; NULL while open */
};

/* Reads only the facts about `id`. */
struct lifecycle fold_lifecycle(const struct bus_log *log, const char *id, struct fold_rules rules,
                                double now);

static inline bool lifecycle_is(struct lifecycle lifecycle, enum fact_state state, const char *owner) {
    return lifecycle.state == state && g_strcmp0(lifecycle.owner, owner) == 0;
}
