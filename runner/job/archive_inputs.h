/* archive_inputs.h: keeps, for the archive, the project's files that a node's checks will need in a replay.
 */
#pragma once

#include "runner/job/execution.h"

struct archive_inputs *archive_inputs_new(void);
void archive_inputs_free(struct archive_inputs *kept);
/* A step. */
void archive_inputs_keep(struct archive_inputs *kept, struct execution *execution);
