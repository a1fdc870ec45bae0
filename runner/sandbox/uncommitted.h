/* uncommitted.h: tells an agent that has git throw away the user's uncommitted work from one that edits it.
 * Their results can be the same. But git restores a file by removing it and making a new one, while editors
 * write into it or rename another over it. So the files with such work are watched for being removed. */
#pragma once

#include "runner/sandbox/workspace.h"

/* Call it before any process is in the workspace. It lives as long as the workspace. */
struct uncommitted *uncommitted_watch(struct workspace *workspace);
/* Once they have all ended: marks the edits that discard such work. */
bool uncommitted_judge(struct uncommitted *watch, struct edits edits, GError **error);
