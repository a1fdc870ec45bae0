/* landlock.h: the kernel's own limits on which files a process may touch. */
#pragma once

#include <glib.h>

/* Why Landlock cannot be used here, or NULL. */
char *landlock_probe(void);

/* Lists of paths, as in init.h. One that doesn't exist is passed over. */
struct landlock_rules {
    const GPtrArray *writable, *denied, *owned, *readable;
};

/* Returns a ruleset for an invocation, or -1. */
int landlock_ruleset(const struct landlock_rules *rules, GError **error);
