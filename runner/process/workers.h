/* workers.h: a bounded pool of threads for slow work, so that the main loop never waits for it. */
#pragma once

#include <stdbool.h>

/* Calls `work` in another thread, and then `done` from the main loop. While slow jobs hold all the threads,
 * the pool grows, so that a short job is not kept waiting. */
void workers_run(void (*work)(void *data), void (*done)(void *data), void *data);

/* The same, but with `is_brief` both are called here and now, since waking a thread would take longer. */
void workers_run_unless(bool is_brief, void (*work)(void *data), void (*done)(void *data), void *data);

/* Whether this thread is one of the pool's, and so may block. */
bool workers_may_block(void);
