/* patch.h: edits as a patch, with ignored files left out and secrets masked. It blocks, and is safe in any
 * thread. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

enum patch_use {
    PATCH_TO_APPLY, /* by `git apply`, which sees a file as it is after the repository's filters */
    PATCH_TO_READ,
};

/* NULL on an error. A replay with no git gets an empty one. */
GBytes *patch_make(const struct project *project, struct edits edits, enum patch_use use, GError **error);
/* One to apply. A replay with no git writes none. */
bool patch_write(const struct project *project, struct edits edits, const char *path, GError **error);
