/* product.h: what a node left behind: reading it, and putting it back from the cache. All of it blocks. */
#pragma once

#include "runner/cache/memo_site.h"
#include "spec/trace/change.h"

/* The trait of a file behind a symlink that the node may or may not have written. It is put back only if it
 * is missing. */
#define PRODUCT_MAY_BE_FOREIGN EDIT_STALE

struct product {
    const char *output;
    int newlines; /* that were trimmed from its end */
    /* Its outputs and its change. One that it did not write is the same before and after; a plain command's
     * others have no `before`. A plain command's folders are listed too, and its paths may go through
     * symlinks. */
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

/* As worktree_read, for a path from links_resolve. */
bool product_read(int root, const char *real, struct version *version, GBytes **content);
/* Whether this version of a file is one that the node made on a view, and owes nothing to anyone else. */
bool product_made(const struct memo_site *site, const struct node *node, const char *path,
                  const struct version *version);

struct restoration {
    int count;      /* of the files that were not as the product has them; -1 if it cannot be restored */
    char *obstacle; /* then the path that is in the way, for the caller to free; NULL if a content is lost */
    char *aside;    /* the folder that altered files were moved to, for the caller to free; or NULL */
};

/* Makes the files below `root` as the product has them; with `pretend` it only counts. It changes nothing if
 * a file that the node did not write has changed, or the node's `outputs` match one that the product lacks;
 * nor on a view, if someone has edited one that it wrote. In the tree such a file is set aside.
 */
struct restoration product_restore(const struct memo_site *site, const struct node *node, int root,
                                   const struct product *product, bool pretend);
