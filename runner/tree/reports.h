/* reports.h: remembers where reports were written, so that they can be kept from an agent. `store` is the
 * project's folder of ours. */
#pragma once

#include <glib.h>

/* Does nothing unless `path` leads to a regular file. */
void reports_note(const char *store, const char *path);
/* The absolute paths of those that are still the same file. */
GPtrArray *reports_list(const char *store);
