/* begin.h: the first records of a run, or of its resumption: what was asked for, each node as resolved, and
 * the plan's files. */
#pragma once

#include "runner/engine/engine.h"

bool begin_run(struct plan *plan, const struct plan_request *request, const struct run_options *options,
               const char *tag, const struct run_folder *folder, struct recorder *recorder, GError **error);

/* Writes those records again, for a run whose folder was deleted under it, as `git clean -x` does. */
bool restore_run(const struct plan *plan, const struct run_folder *folder, struct recorder *recorder,
                 GError **error);
