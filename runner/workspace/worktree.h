/* worktree.h: reading and writing versions of files below a root, which is an open folder: the user's tree
 * or a view. No symlink is ever followed, so no path leads outside the root. Safe in any thread. */
#pragma once

#include "spec/trace/change.h"

#include <sys/stat.h>

/* False if nothing is there, or if the path goes through something that is no folder. */
bool worktree_stat(int root, const char *path, struct stat *status);
/* What is neither a file nor a symlink counts as nothing. `content` may be NULL. */
bool worktree_read(int root, const char *path, struct version *version, GBytes **content, GError **error);

/* Visits each file and symlink at or below `path` ("" for all), but for git's and our own folders, until
 * `visit` returns false. Returns false if it did. */
bool worktree_list(int root, const char *path, bool (*visit)(void *data, const char *path), void *data);
/* True for a path in a `.git` or `.fleetrun`. */
bool worktree_is_private(const char *path);

/* The name under which a file is written in its folder, before it takes its own. */
#define WORKTREE_PARTIAL ".fleetrun-partial"

enum { APPLY_BACKWARDS = 1, APPLY_DURABLY = 2 };
/* Makes each path its `after`, with contents from the folder `blobs`. Each file appears whole.
 * A later layer's files get later times, or make would take what an earlier one built for up to date.
 * The error's code is ENOTDIR or EISDIR if something else is in a path's way. */
bool worktree_apply(int root, struct edits edits, const char *blobs, unsigned flags, GError **error);
/* The same for one path, whose `after` is this content. */
bool worktree_put(int root, const struct edit *edit, GBytes *content, GError **error);
