/* hidden.h: keeps files from the processes of a workspace, by every route that a project has. */
#pragma once

#include "runner/sandbox/backend.h"

/* Removes the files from a workspace that has just been made, and gives it a repository that never had them.
 * The error's code is EPERM if they cannot be hidden. */
bool hidden_hide(struct workspace *workspace, const struct hiding *hiding, GError **error);
