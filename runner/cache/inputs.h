/* inputs.h: the files that a node says it reads, with their contents' digests. */
#pragma once

#include "runner/cache/context.h"
#include "spec/event/change.h"

/* An empty tree that owns its keys, which are paths. */
GTree *path_tree_new(GDestroyNotify free_value);

/* A tree from each path to a `struct input`, in order. NULL if one cannot be read. Symlinks are followed. */
GTree *inputs_read(const struct cache_context *context, struct globs globs);

/* The same with stamps alone, and no content read. */
GTree *inputs_stamp(const struct cache_context *context, struct globs globs);

struct input {
    struct digest digest;
    bool executable;
    struct digest stamp; /* of its inode and times, which show an edit that was undone */
};

/* Applies the edits to those paths that the globs cover. */
void inputs_overlay(GTree *inputs, struct globs globs, struct edits edits);
/* Whether the same files are there, untouched, but for those that `written` covers. */
bool inputs_unchanged(const struct cache_context *context, struct globs globs, GTree *before,
                      struct globs written);
/* Whether both have the path, and it was not touched in between. */
bool inputs_same_stamp(GTree *some, GTree *others, const char *path);
GTree *inputs_copy(GTree *inputs);

/* Of the paths, contents and execute bits. */
struct digest inputs_digest(GTree *inputs);
/* Keeps those in the cache under that digest, and fetches them again, with no stamps; NULL if they are gone.
 */
void inputs_remember(struct cache *cache, GTree *inputs);
GTree *inputs_recall(struct cache *cache, const struct digest *digest);
/* The paths at which they differ, which the trees own. */
GPtrArray *inputs_compare(GTree *before, GTree *now);
/* "its input a.c is new", for one of those paths, or in general for NULL. The caller frees it. */
char *inputs_explain(GTree *before, GTree *now, const char *path);

/* The digest of a file, by its absolute path or from the project's root; empty if it cannot be read. */
struct digest inputs_digest_file(const struct cache_context *context, const char *path);
