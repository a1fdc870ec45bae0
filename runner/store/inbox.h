/* inbox.h: how a person's answer reaches a run. It is left as a file in the run's folder, which no workspace
 * shows, and whoever holds the run records it. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"

/* `answer` is an approval_answered. Returns the file's path, which is gone once it has been taken; or NULL.
 */
char *inbox_leave(const struct run_folder *folder, const struct event *answer, GError **error);
/* Records each answer to a question that is still open, and removes them all. True if it recorded any. */
bool inbox_take(const struct run_folder *folder, struct recorder *recorder);
