/* context.h: what every use of the cache in a run shares. Safe in any thread once it is open. */
#pragma once

#include "runner/cache/cache.h"
#include "runner/store/store.h"
#include "spec/plan/plan.h"
#include "spec/text/mask.h"

struct cache_context {
    struct cache *cache; /* NULL if no node has `inputs` */
    int tree;            /* the project's root, open */
    char *skipped;       /* the cache's own folder, if that is in the project */
    const struct mask *mask;
    const char *project;                 /* the root's path */
    gint64 opened_at;                    /* by files_now: nothing older was written by this run */
    const struct run_folder *run_folder; /* for a run to set; without it no altered output is overwritten */
};

struct cache_context cache_context_open(const struct plan *plan, const struct mask *mask, bool read_only);
/* Returns what cache_close does. */
char *cache_context_close(struct cache_context *context);

/* Whether the globs name only a few small files, so that reading them is no work for a thread. */
bool cache_context_is_brief(const struct cache_context *context, struct globs globs, bool may_be_absent);
