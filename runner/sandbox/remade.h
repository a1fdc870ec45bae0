/* remade.h: git puts a file back by making it anew, with the umask's permissions and through the repository's
 * filters and line ends. No one asked for those differences, so they are no edit. It blocks. */
#pragma once

#include "runner/sandbox/workspace.h"

/* For an edit whose `before` is the tree's: whether the permissions are all that differ, and for that reason.
 */
bool remade_explains_mode(const struct workspace *workspace, const struct edit *edit);
/* For an edit whose versions are among the blobs: whether git remade the file, and `after` is just what it
 * makes of `before`. In doubt it is an edit. */
bool remade_explains_content(struct workspace *workspace, const struct edit *edit);
