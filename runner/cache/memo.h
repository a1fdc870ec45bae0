/* memo.h: a node's result in the cache, under a key made of all that may bear on it: the node as resolved,
 * what its needs produced, and the content of its inputs. No absolute path or file time is in a key, so a
 * cache serves any checkout. Create a memo on the main thread; the rest blocks, and may be in any one thread.
 */
#pragma once

#include "runner/cache/cache.h"
#include "spec/plan/plan.h"
#include "spec/text/mask.h"
#include "spec/trace/change.h"

/* What every memo of a run shares. */
struct memo_site {
    struct cache *cache; /* NULL if no node has `inputs` */
    int tree;            /* the project's root, open */
    char *skipped;       /* the cache's own folder, if that is in the project */
    const struct mask *mask;
};

struct memo_site memo_site_open(const struct plan *plan, const struct mask *mask, bool read_only);
void memo_site_close(struct memo_site *site);

/* Whether the globs name only a few small files, so that reading them is no work for a thread. */
bool memo_site_is_brief(const struct memo_site *site, struct globs globs, bool may_be_absent);

/* What a node left behind. */
struct product {
    const char *output;
    int newlines;         /* that were trimmed from its end */
    struct edits files;   /* its outputs and its change. A plain command's have no `before` */
    struct digest digest; /* of those files */
};

/* Reads the node's `outputs` below `root`, and adds `change`. With `keep`, puts their contents in the cache.
 * False if they cannot be cached: one is unreadable or holds a secret. */
bool product_gather(const struct memo_site *site, const struct node *node, int root, struct edits change,
                    bool keep, struct arena *arena, struct product *product);

typedef struct memo Memo;

struct memo *memo_new(const struct memo_site *site, const struct plan *plan, const struct node *node);
void memo_free(struct memo *memo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Memo, memo_free)

void memo_add_need(struct memo *memo, const char *status, const char *output, const char *files_digest);
/* Reads the inputs, as they would be with `overlay` applied, and returns what the cache holds for them, or
 * NULL. */
const struct product *memo_find(struct memo *memo, struct edits overlay);
/* Makes the files below `root` as that product has them, and counts those that were not. With `pretend` it
 * only counts. Returns -1 if it cannot: a content is lost, a file that the node did not write has changed, or
 * its `outputs` match a file that the product lacks. */
int memo_restore(struct memo *memo, int root, bool pretend);
/* Before a plain command runs: notes its outputs, to tell afterwards which of them it wrote. */
void memo_note_outputs(struct memo *memo);
/* Drops what memo_find found, since the node has now failed under the same key. */
void memo_forget(struct memo *memo);
/* Stores the product, unless an input has changed since memo_find. */
void memo_store(struct memo *memo, const struct product *product);
/* After a miss: how things differ from when the node was last stored. The caller frees it. */
char *memo_explain(const struct memo *memo);
