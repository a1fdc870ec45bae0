/* conflict_brief.h: what an agent is told when its change has met another, or when not all of its earlier
 * edits could be put into its workspace. */
#pragma once

#include "runner/job/execution.h"

bool conflict_brief_is_due(const struct execution *execution);
/* Sets *brief to a section of a prompt, which lives as long as the job, and then calls `then` from the loop.
 */
void conflict_brief_gather(struct execution *execution, const char **brief, void (*then)(void *data),
                           void *data);
