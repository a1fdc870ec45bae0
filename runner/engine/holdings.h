/* holdings.h: which of the files under a glob an archive may hold. Safe in any thread.
 * A hidden or ignored file may hold what no one meant to hand on. It is held only if the plan declares that
 * very file, or a folder that is ignored as a whole. */
#pragma once

#include "runner/workspace/site.h"
#include "spec/text/glob.h"

typedef struct holdings {
    GPtrArray *named; /* files that a glob names outright */
    GPtrArray *found; /* in pairs: a file, and the folder that the plan declares, or the file again */
} Holdings;

struct holdings *holdings_new(void);
void holdings_free(struct holdings *holdings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Holdings, holdings_free)

/* Adds what the glob matches below the open folder `tree`, less the paths in `known`, which may be NULL. */
void holdings_add(struct holdings *holdings, int tree, const char *glob, bool is_declared, GHashTable *known);
/* The same for a list from globs_select. */
void holdings_add_selected(struct holdings *holdings, int tree, struct globs selected, bool is_declared,
                           GHashTable *known);
/* Asks git once for all that was added, and needs `site` only if `found` is not empty. The paths are still
 * those of `holdings`. */
GPtrArray *holdings_list(const struct holdings *holdings, const struct site *site);
