/* side_run.h: runs some of a job's commands on another tree, in a workspace of their own and after the node's
 * `setup`, while the job does something else or waits. A stop of the job stops it too. */
#pragma once

#include "runner/job/checks/series.h"

struct side_request {
    /* The tree: the user's, less the landed changes in `absent`, with `layers` on top. It takes both lists.
     */
    GPtrArray *layers, *absent;
    /* Its `outcomes` and `arena` are left to the side run. */
    struct series_request series;
};

/* Both parts live as long as the job. */
struct side_run {
    GPtrArray *outcomes;    /* if the `setup` failed, each check has its verdict */
    struct problem problem; /* why there may be too few */
};

/* `done` comes later, from the loop. The job must not end before that. */
struct side_run *side_run_start(struct execution *execution, struct side_request request);
void side_run_stop(struct side_run *run);
/* When it began, or its commands last printed. */
gint64 side_run_last_heard(const struct side_run *run);
