/* review_diff.h: gathers what a reviewer is shown of the changes before it, and records which those are. */
#pragma once

#include "runner/job/execution.h"
#include "runner/job/review_context.h"

/* Fills in `context`, and then calls `then`. It may fail the job. */
void review_diff_gather(struct execution *execution, struct review_context *context, void (*then)(void *data),
                        void *data);
/* The edits less those of files that are hidden from the job's agent. */
struct edits review_diff_visible(const struct execution *execution, struct edits edits);
