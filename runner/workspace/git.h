/* git.h: the questions that we put to git. None of them writes to the user's repository. All block, and
 * are safe in any thread. `scratch` is a folder for their working files. */
#pragma once

#include "runner/workspace/site.h"
#include "spec/trace/change.h"

/* Makes the least that git takes for a repository. */
bool git_make_empty(const char *git_dir, GError **error);

/* Adds to `ignored` each of `paths` that the ignore files below `root` cover, tracked or not. */
bool git_find_ignored(const struct site *site, int root, const GPtrArray *paths, GHashTable *ignored,
                      const char *scratch, GError **error);
/* The same for the user's tree, as a new set. NULL if git could not say. */
GHashTable *git_ignored_in_tree(const struct site *site, const GPtrArray *paths);
/* Whether the user's index, as first read, holds the path. */
bool git_tracks(struct site *site, const char *path, const char *scratch);
bool git_tracks_anything(struct site *site, const char *scratch);
/* What the user's HEAD holds at the path, or NULL. */
GBytes *git_committed(const struct site *site, const char *path, const char *scratch);

/* Writes the edits, but for ignored ones, as a patch for `git apply`, with secrets masked. A replay with no
 * git writes none. */
bool git_write_patch(const struct site *site, struct edits edits, const char *path, GError **error);
