/* inputs.h: the files that a node says it reads, with their contents' digests. */
#pragma once

#include "runner/cache/memo.h"

/* An empty tree that owns its keys, which are paths. */
GTree *path_tree_new(GDestroyNotify free_value);

/* A tree from each path to a `struct input`, in order. NULL if one cannot be read. Symlinks are followed. */
GTree *inputs_read(const struct memo_site *site, struct globs globs);

/* The same with stamps alone, and no content read. */
GTree *inputs_stamp(const struct memo_site *site, struct globs globs);

struct input {
    struct digest digest;
    bool executable;
    struct digest stamp; /* of its inode and times, which show an edit that was undone */
};

/* Applies the edits to those paths that the globs cover. */
void inputs_overlay(GTree *inputs, struct globs globs, struct edits edits);
/* Whether the same files are there, untouched, but for those that `written` covers. */
bool inputs_unchanged(const struct memo_site *site, struct globs globs, GTree *before, struct globs written);
GTree *inputs_copy(GTree *inputs);
