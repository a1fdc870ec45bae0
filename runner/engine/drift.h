/* drift.h: the files that a run kept for its archive, and that someone has changed since. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/trace/state.h"

/* Their paths, which the state owns. The plan's own files and what the run itself landed are not among them.
 */
GPtrArray *drift_find(const struct plan *plan, const struct run_state *state);
