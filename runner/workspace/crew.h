/* crew.h: spreads a walk that finds its own work over the idle cores. All crews share one bounded pool. */
#pragma once

#include <glib.h>

/* Zero, but for `work`, before the first call. */
struct crew {
    void (*work)(void *task);
    GMutex lock;
    GCond idle;
    int pending;
};

/* Has the task done in another thread if one will soon be free, and else here and now. A task may call this.
 */
void crew_do(struct crew *crew, void *task);
/* Waits for all tasks, and ends the crew. */
void crew_finish(struct crew *crew);
