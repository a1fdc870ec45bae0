/* scrutiny.h: finds out what the verdicts of a job's checks are worth, by running them again: on the same
 * tree, with the original tests, and on the base. It amends the outcomes, and may turn a pass into a failure,
 * or a flaky failure into a pass. */
#pragma once

#include "runner/job/checks/base_runs.h"

enum look {
    LOOK_FIRST,
    LOOK_FURTHER_BACK, /* needless unless the suspects that it adds have edited tests */
    LOOK_AT_WRITERS,   /* of tests, who may change them, but not be rid of one that fails */
    /* A scrutiny starts these itself, when it has put back tests that later ones may rest on. */
    LOOK_AT_WHOLE, /* with the later ones put back too; it can only clear a check */
    LOOK_AT_REST,  /* at the suspects that came after those */
};

struct scrutiny_request {
    struct due_checks checks;
    const GPtrArray *outcomes; /* of their first run */
    const GPtrArray *suspects;
    struct bases *bases; /* NULL if there is to be no base run */
    enum look look;
    /* With the job failed, if a run that it needed could not be had. */
    void (*done)(void *data);
    void *data;
};

void scrutiny_run(struct execution *execution, struct scrutiny_request request);
