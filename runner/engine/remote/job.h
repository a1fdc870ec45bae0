/* job.h: all that the far side needs to carry an attempt out: the plan's files as they were read, and as many
 * of the run's events as bear on the attempt. It never opens the journal, which a network's file system could
 * not lock. */
#pragma once

#include "runner/engine/attempt.h"

/* Knows which events are of which node. */
struct job_index *job_index_new(void);
void job_index_free(struct job_index *index);

/* `record` is the path that the result goes to. NULL on an error. */
json_t *job_describe(struct job_index *index, const struct attempt *attempt, const char *record,
                     GError **error);
