/* conclusion.h: the verdict on a whole run that came to its end without being halted. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

#define NOTHING_RAN "nothing ran"

/* Waiting if a node is. Failed if one did, or if nothing came of a name in `only`, which may be NULL.
 * Otherwise skipped if nothing ran, or passed. Where the nodes do not speak for themselves, sets *why, for
 * the caller to free. */
enum status conclude_run(const struct plan *plan, const json_t *only, const struct run_state *state,
                         char **why);

/* Whether a run that ended so exits with 0. */
static inline bool run_succeeded(enum status status) {
    return status == STATUS_PASSED || status == STATUS_SKIPPED;
}
