/* parallel_walk.h: spreads a walk that finds its own work over the idle cores. All walks share one bounded
 * pool. */
#pragma once

#include <glib.h>

/* Zero, but for `work`, before the first call. */
struct parallel_walk {
    void (*work)(void *task);
    GMutex lock;
    GCond idle;
    int pending;
};

/* Has the task done in another thread if one will soon be free, and else here and now. A task may call this.
 */
void parallel_walk_do(struct parallel_walk *walk, void *task);
/* Waits for all tasks, and ends the walk. */
void parallel_walk_finish(struct parallel_walk *walk);
