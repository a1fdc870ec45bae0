/* lookup.h: looks a node up in the cache, as it would be on its workspace if it has one. */
#pragma once

#include "runner/cache/run_cache.h"
#include "runner/core/output.h"
#include "runner/job/execution.h"

/* Performs an ACTION_LOOK_UP. */
void lookup_start(const struct job_host *host, const struct action *action, run_cache_found *then,
                  void *data);
