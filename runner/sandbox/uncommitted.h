/* uncommitted.h: what a job's edits do to the user's uncommitted work. It blocks. */
#pragma once

#include "runner/sandbox/workspace.h"

/* Marks the edits that throw such work away, as opposed to editing it. That cannot always be told, so the
 * user's version of each file that loses most of it is also copied to the audit's folder. */
bool uncommitted_judge(struct workspace *workspace, struct audit *audit, GError **error);
