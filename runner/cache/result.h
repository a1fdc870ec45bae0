/* result.h: what a node left behind: reading it, and putting it back from the cache. All of it blocks. */
#pragma once

#include "runner/cache/context.h"
#include "spec/event/change.h"

/* The trait of a file behind a symlink that the node may or may not have written. It is put back only if it
 * is missing. */
#define RESULT_MAY_BE_FOREIGN EDIT_STALE

struct node_result {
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
bool node_result_gather(const struct cache_context *context, const struct node *node, int root,
                        struct edits change, bool keep, struct arena *arena, struct node_result *result);

/* For a result that lies in the tree: brings its digest up to date with the files behind its symlinks, since
 * those are what a dependent reads. */
void node_result_follow_links(const struct cache_context *context, struct node_result *result);

/* As worktree_read, for a path from links_resolve. */
bool node_result_read(int root, const char *real, struct version *version, GBytes **content);
/* Whether this version of a file is one that the node made on a workspace, and owes nothing to anyone else.
 */
bool node_result_made(const struct cache_context *context, const struct node *node, const char *path,
                      const struct version *version);

struct restoration {
    int count;      /* of the files that were not as the result has them; -1 if it cannot be restored */
    char *obstacle; /* then the path that is in the way, for the caller to free; NULL if a content is lost */
    char *aside;    /* the folder that altered files were moved to, for the caller to free; or NULL */
};

/* Makes the files below `root` as the result has them; with `pretend` it only counts. It changes nothing if
 * a file that the node did not write has changed, or the node's `outputs` match one that the result lacks;
 * nor on a workspace, if someone has edited one that it wrote. In the tree such a file is set aside.
 */
struct restoration node_result_restore(const struct cache_context *context, const struct node *node, int root,
                                       const struct node_result *result, bool pretend);
