/* scrutiny.h: finds out what the verdicts of a job's checks are worth, by running them again: on the same
 * tree, with the original tests, and on the base. It amends the outcomes, and may turn a pass into a failure,
 * or a flaky failure into a pass. */
#pragma once

#include "runner/job/checks/base_runs.h"

struct scrutiny_request {
    struct due_checks checks;
    const GPtrArray *outcomes; /* of their first run */
    const GPtrArray *suspects;
    struct bases *bases; /* NULL if there is to be no base run */
    bool is_second_look; /* so it is needless unless the suspects have edited tests */
    /* With the job failed, if a run that it needed could not be had. */
    void (*done)(void *data);
    void *data;
};

void scrutiny_run(struct execution *execution, struct scrutiny_request request);
