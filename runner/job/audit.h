/* audit.h: finds what an attempt changed, holds that to its scope, and looks for its outputs. */
#pragma once

#include "runner/cache/run_cache.h"
#include "runner/job/execution.h"

/* A step. `cache` may be NULL, and `backend` is that of the open workspace, if there is one. */
void audit_work(struct execution *execution, struct cache_job *cache, enum backend_kind backend);
void audit_record_no_change(struct execution *execution, enum backend_kind backend);
