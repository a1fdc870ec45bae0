/* history.h: what earlier runs can tell a new one. A run that cannot be read is passed over. */
#pragma once

#include "runner/store/store.h"

/* Calls `visit` with each node's duration in the latest runs of `plan` (its path from the root), newest
 * first, until it has returned true `wanted` times. */
void history_durations(const struct run_folder *current, const char *plan, int wanted,
                       bool (*visit)(void *data, const char *node, gint64 duration), void *data);
