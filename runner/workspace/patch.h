/* patch.h: edits as a patch, with ignored files left out and secrets masked. It blocks, and is safe in any
 * thread. */
#pragma once

#include "runner/workspace/site.h"
#include "spec/trace/change.h"

enum patch_use {
    PATCH_TO_APPLY, /* by `git apply`, which sees a file as it is after the repository's filters */
    PATCH_TO_READ,
};

/* A replay with no git writes none. */
bool patch_write(const struct site *site, struct edits edits, enum patch_use use, const char *path,
                 GError **error);
