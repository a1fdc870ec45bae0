/* starters.h: a thread a core for starting short commands. A thread is suspended until its child has
 * executed, so if the loop started them all, cores would stand idle between them. */
#pragma once

#include <stdbool.h>

/* Calls `start` at once in a free thread, and then `done` from the main loop. False if none is free. */
bool starters_offer(void (*start)(void *data), void (*done)(void *data), void *data);
