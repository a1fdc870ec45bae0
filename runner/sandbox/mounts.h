/* mounts.h: gives this process the files that a job may have: all is read-only, but for what the rules say.
 * Unlike Landlock, that leaves the job free to make a sandbox of its own. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct mount_rule {
    enum { MOUNT_WRITABLE, MOUNT_READABLE, MOUNT_COVERED } kind;
    const char *path;
    const char *source; /* what is to appear there; NULL for what is there now */
};

/* The process must have a mount namespace to itself. A rule for a path overrides those for folders above it,
 * and earlier ones for the same. One whose source does not exist is passed over. With `own_processes`, /proc
 * shows its PID namespace. */
bool mounts_arrange(const GArray *rules, bool own_processes, GError **error);
