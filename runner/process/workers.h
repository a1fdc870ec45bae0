/* workers.h: a bounded pool of threads for slow work, so that the main loop never waits for it. */
#pragma once

/* Calls `work` in another thread, and then `done` from the main loop. */
void workers_run(void (*work)(void *data), void (*done)(void *data), void *data);
