/* request.h: a job as it is sent to a launcher's worker: the plan, the variables, and the events that bear on
 * it. */
#pragma once

#include "runner/job/execution.h"

/* Remembers which of the journal's events are of which node. `plan` must outlive it. */
struct request_index *request_index_new(const struct plan_request *plan);
void request_index_free(struct request_index *index);

/* `record` is the file for its result. NULL on an error. */
json_t *request_describe(struct request_index *index, const struct execution *execution, const char *record,
                         GError **error);
