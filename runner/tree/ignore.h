/* ignore.h: which paths git's ignore rules cover, tracked or not. All of it blocks, and is safe in any
 * thread. */
#pragma once

#include "runner/tree/git.h"
#include "runner/tree/project.h"

/* Describes git in the user's tree. A plain folder gets an empty repository in `scratch`, and the rules that
 * it has had no reason to write down. What `git` points to lives in `arena`. */
bool ignore_git_of(const struct project *project, const char *scratch, struct arena *arena, struct git *git,
                   GError **error);

/* The set of those `paths` that the ignore files below `root` cover; NULL on an error. `scratch` is a folder
 * for working files. */
GHashTable *ignore_find(const struct project *project, int root, const GPtrArray *paths, const char *scratch,
                        GError **error);
/* The same for the user's tree. */
GHashTable *ignore_find_in_tree(const struct project *project, const GPtrArray *paths, GError **error);
