/* refs.h: the tags, branches and stashes that a job made in its workspace, and that go with it. The workspace
 * must be one that is audited. It blocks. */
#pragma once

#include "runner/sandbox/workspace.h"

/* The full name of one such tag or branch, for the caller to free; or NULL. */
char *refs_find_private(const struct workspace *workspace);
/* The commits that only such branches and stashes have, with their patches; NULL if there are none. */
GBytes *refs_show_stranded(const struct workspace *workspace);
