/* resume.h: works out what a run still has to do under the plan as it is now, and records that. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "spec/plan/plan.h"

/* Afterwards each node of the plan is either over and kept, or pending. */
void resume_nodes(struct plan *plan, const struct run_folder *folder, struct recorder *recorder);
