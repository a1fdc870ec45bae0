/* patch.h: edits as a patch, with ignored files left out and secrets masked. It blocks, and is safe in any
 * thread. */
#pragma once

#include "runner/tree/project.h"
#include "spec/event/change.h"

enum patch_use {
    PATCH_TO_APPLY, /* by `git apply`, which sees a file as it is after the repository's filters */
    PATCH_TO_READ,
};

/* A replay with no git writes none. */
bool patch_write(const struct project *project, struct edits edits, enum patch_use use, const char *path,
                 GError **error);
