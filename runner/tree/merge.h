/* merge.h: three-way merges of one file. They block, and are safe in any thread. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

/* `ours` with the edit from `base` to `theirs`, which wins where the two clash. NULL on an error, as for
 * binary files. It works in a new folder below `temporary`. */
GBytes *merge_texts(const char *temporary, GBytes *base, GBytes *ours, GBytes *theirs, GError **error);

/* Their contents are among the project's blobs. Only `base` may be nothing. */
struct versions {
    struct version base, ours, theirs;
};

/* Merges as git would at this path, by its `merge` attribute, and stores the result. Its mode is 0 if the two
 * edits conflict. */
struct version merge_versions(const struct project *project, const char *path, struct versions versions);
