/* submodule.h: a submodule's pointer as part of a change. Its files are ordinary edits; the pointer is one
 * more, whose versions are gitlinks. All of it blocks. */
#pragma once

#include "runner/tree/git.h"
#include "spec/event/change.h"

/* Whether the repository's index has the version before the edit, or the one after it, and the user has made
 * no commit in the submodule that it would leave behind. */
bool submodule_fits(const struct git *git, const struct edit *edit, const char *blobs);

/* Stages each gitlink among the edits, and moves the submodule's HEAD if the job had checked that commit out.
 * The files must be in place below `root`, which is the top of git's work tree, open. */
bool submodules_apply(const struct git *git, int root, struct edits edits, const char *blobs, GError **error);

/* The file among the blobs with the objects that the submodule needs for this pointer. The caller frees it.
 */
char *submodule_pack_path(const char *blobs, const struct version *pointer);
/* The id of the commit that a gitlink names, or "" for any other version. NULL on an error. */
char *submodule_commit(const char *blobs, const struct version *version, GError **error);
