/* worktree.h: reading and writing versions of files below a root, which is an open folder: the user's tree
 * or a workspace. No symlink is ever followed, so no path leads outside the root. Safe in any thread. */
#pragma once

#include "spec/event/change.h"

#include <string.h>
#include <sys/stat.h>

/* Opens the folder that holds `path`, in which its name is worktree_leaf(path). -1 with errno set. */
int worktree_open_parent(int root, const char *path, bool create);
static inline const char *worktree_leaf(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* False if nothing is there, or if the path goes through something that is no folder. */
bool worktree_stat(int root, const char *path, struct stat *status);
/* What is neither a file nor a symlink counts as nothing. `content` may be NULL. */
bool worktree_read(int root, const char *path, struct version *version, GBytes **content, GError **error);
/* The content alone, of the file or symlink that `status` describes. NULL with errno set. */
GBytes *worktree_content(int root, const char *path, const struct stat *status);

/* Visits each file and symlink at or below `path` ("" for all), but for private ones. */
bool worktree_list(int root, const char *path, void (*visit)(void *data, const char *path), void *data,
                   GError **error);
/* True for a path in a `.git` or `.fleetrun`, and for a landing's spare file. */
bool worktree_is_private(const char *path);

/* The name under which a file is written in its folder, before it takes its own. */
#define WORKTREE_PARTIAL ".fleetrun-partial"
/* Starts the name of the version of a file that is not in its place, while a landing lasts. */
#define WORKTREE_SPARE ".fleetrun-spare-"

/* Removes a file or symlink. It is no error if there is none. */
bool worktree_remove(int root, const char *path, GError **error);
/* Removes the folders that these paths have left empty, as git does. */
void worktree_prune(int root, const GPtrArray *removed);
/* Removes a folder that holds no file at any depth. */
bool worktree_remove_if_empty(int parent, const char *name);

struct worktree_file {
    const char *path;
    const struct version *version;
    GBytes *content;
    gint64 time;          /* to give it; 0 for the present */
    const char *replaces; /* the path whose place it is to take later, or NULL */
    bool sync;
};
bool worktree_write(int root, const struct worktree_file *file, GError **error);

/* Makes each path its `after`, with contents from the folder `blobs`, and leaves gitlinks to submodule.h.
 * Each file appears whole. A later layer's files get later times, or make would take what an earlier one
 * built for up to date. The error's code is ENOTDIR or EISDIR if something else is in a path's way. */
bool worktree_apply(int root, struct edits edits, const char *blobs, GError **error);
/* The same for one path, whose `after` is this content. */
bool worktree_put(int root, const struct edit *edit, GBytes *content, GError **error);
