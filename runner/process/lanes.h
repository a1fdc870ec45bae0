/* lanes.h: a few threads that take turns with the main loop. A short command is started, awaited and followed
 * up by one of them, so each core keeps its own and none stands idle while the loop is busy with another's.
 * One lock is held by whichever runs, and given up only to wait: all other code sees a single thread. */
#pragma once

#include <stdbool.h>

/* From the loop's thread. A lane calls `advance` after each job, as the loop's owner does after each turn. */
void lanes_open(void (*advance)(void *data), void *data);
/* No job may be under way. */
void lanes_close(void);

/* Has a lane call `job`, once the caller has given up the lock. False if none is free, or they are not open.
 */
bool lanes_offer(void (*job)(void *data), void *data);
/* For a job, around a wait. In between it may touch nothing that other code does. */
void lanes_release(void);
void lanes_acquire(void);

/* Calls `function` once the caller has returned: in the same lane, or from the loop. Open or not. */
void lanes_defer(void (*function)(void *data), void *data);
