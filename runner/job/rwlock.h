/* rwlock.h: keeps landings apart from the workspaces that must see a steady tree. Any number may hold it
 * shared, or one exclusively, in the order of asking. For the main loop only. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct rwlock {
    int holders; /* -1 while it is held exclusively */
    GQueue waiting;
};

/* Calls `admitted` once the lock is held, perhaps before returning. */
void rwlock_enter(struct rwlock *lock, bool exclusive, void (*admitted)(void *data), void *data);
void rwlock_leave(struct rwlock *lock);
