/* capacity.h: how much a run may do at once, and how long its nodes took before. */
#pragma once

#include "runner/core/core.h"
#include "runner/store/store.h"

/* Sets the config's `jobs`, `agents` and `agents_unmetered`. `jobs` is what was asked for, or 0. */
void capacity_share_out(struct core_config *config, int jobs);
/* The config's `durations`, for the caller to free. NULL if the order of the nodes would make no difference.
 */
gint64 *capacity_durations(const struct core_config *config, const struct run_folder *folder);
