/* jobs.h: the fake executor. A job records what a real one would, a step at a time, and chance decides its
 * fate. */
#pragma once

#include "tests/simulator/world.h"

struct fake_job {
    const struct job *job;
    enum { STEP_WORK, STEP_CHECK, STEP_END, STEP_DONE } step;
    struct job_result result;
    bool passed_at_baseline;
};

struct fake_host {
    const struct core_config *config;
    struct world *world;
    GRand *random;
    int failure_odds;        /* one in this many steps fails; 0 for none */
    const char *stop_reason; /* once jobs have been told to stop */
    bool spares_clean_up;
};

/* Takes the job's next step. True once it has its result. */
bool fake_job_step(struct fake_job *fake, const struct fake_host *host);
