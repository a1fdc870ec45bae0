/* engine.h: runs a plan to its end on the main loop. It performs the core's actions, and gives it the
 * answers. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "spec/plan/plan.h"

#include <signal.h>

struct run_options {
    int jobs; /* 0 for the plan's `concurrency`, else the number of cores */
    bool fail_fast;
    bool no_cache;                     /* take nothing from the cache; results are still stored */
    const struct recording *recording; /* if not NULL, stands in for all commands and agents */
    const bool *is_asking; /* or NULL. While it is true a person is about to answer, so the run does not end
                              as waiting */
};

/* Begins the run, or goes on with the one that `recorder` holds, and records it to its end.
 * *signal is the one that cancelled it, or 0. False if fleetrun itself could not go on. */
bool engine_run(struct plan *plan, const struct plan_request *request, const struct run_folder *folder,
                struct recorder *recorder, const struct run_options *options, int *signal, GError **error);
