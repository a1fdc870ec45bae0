/* sparse.h: tracked files that a sparse checkout leaves out. The index has their only version, and an edit of
 * one starts from that. All of it blocks. */
#pragma once

#include "runner/tree/project.h"
#include "runner/tree/repository.h"
#include "spec/event/change.h"

/* False if the project has never had a sparse checkout. */
bool sparse_is_used(const struct project *project);
/* The index's entry for a file that is left out of the tree below `root`, or NULL. */
const struct index_entry *sparse_entry(GHashTable *index, int root, const char *path);
/* That file as a checkout would write it. NULL on an error. */
GBytes *sparse_read(const struct repository *repository, const struct index_entry *entry, const char *path,
                    struct version *version, GError **error);
/* Brings those files into the work tree, where git then looks at them. It overwrites none. */
bool sparse_check_out(const struct git *git, const GPtrArray *paths, GError **error);

/* The set of the edits' paths that are left out of the user's tree, and whose `before` the index has. It
 * lives in `arena`. NULL on an error. */
GHashTable *sparse_find(const struct project *project, struct edits edits, struct arena *arena,
                        GError **error);
