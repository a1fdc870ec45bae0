/* plan_lock.h: keeps apart the runs of a plan that caches files in the tree. Otherwise each would store, as a
 * command's result, what the other's command wrote to the same file. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "spec/plan/plan.h"

/* Runs the loop until this run has the lock, or *halt_reason is set. Returns what to close to give the lock
 * up; or -1 if it needs none, or on an error. */
int plan_lock_take(const struct plan *plan, const struct run_folder *folder, struct recorder *recorder,
                   const char *const *halt_reason, GError **error);
