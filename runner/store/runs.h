/* runs.h: listing and stopping a project's runs, for the command line and the servers alike. */
#pragma once

#include "runner/store/store.h"

/* The newest `limit` runs that have begun, as run folders. `older`, unless NULL, gets how many are left. */
GPtrArray *runs_newest(const char *root, guint limit, guint *older);
/* Those, and after them any older one that is under way. */
GPtrArray *runs_newest_or_live(const char *root, guint limit);
/* Puts an array with a summary of each of these run folders; `key` is as for json_put. */
void runs_put(GString *out, const char *key, const GPtrArray *folders);

/* Asks the run to stop, and does not wait. Returns its process, 0 if it is not under way, or -1 on failure.
 */
pid_t runs_cancel(const struct run_folder *folder, GError **error);
/* Waits up to a minute for that process to write its reports and let go of the run. */
bool runs_await_stop(const struct run_folder *folder, pid_t runner, GError **error);
