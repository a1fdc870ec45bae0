/* product.h: what a node left behind: reading it, and putting it back from the cache. All of it blocks. */
#pragma once

#include "runner/cache/memo_site.h"
#include "spec/trace/change.h"

struct product {
    const char *output;
    int newlines; /* that were trimmed from its end */
    /* Its outputs and its change. One that it did not write is the same before and after; a plain command's
     * others have no `before`. */
    struct edits files;
    struct digest digest; /* of those files */
};

/* Reads the node's `outputs` below `root`, and adds `change`. With `keep`, puts their contents in the cache.
 * False if they cannot be cached: one is unreadable or holds a secret. */
bool product_gather(const struct memo_site *site, const struct node *node, int root, struct edits change,
                    bool keep, struct arena *arena, struct product *product);

/* For a product that lies in the tree: brings its digest up to date with the files behind its symlinks, since
 * those are what a dependent reads. */
void product_follow_links(const struct memo_site *site, struct product *product);

struct restoration {
    int count;      /* of the files that were not as the product has them; -1 if it cannot be restored */
    char *obstacle; /* then the path that is in the way, for the caller to free; NULL if a content is lost */
};

/* Makes the files below `root` as the product has them; with `pretend` it only counts. It changes nothing if
 * a file that the node did not write has changed, or the node's `outputs` match one that the product lacks.
 */
struct restoration product_restore(const struct memo_site *site, const struct node *node, int root,
                                   const struct product *product, bool pretend);
