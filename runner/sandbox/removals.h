/* removals.h: how files were replaced while a job ran. git restores a file by removing it and making a new
 * one, while editors write into it or rename another over it, and the results can be the same. */
#pragma once

#include "spec/text/arena.h"

#include <stdbool.h>

/* It lives in `arena`. Paths start from the open folder `root`. */
struct removals *removals_new(struct arena *arena, int root);
/* Watches the folder that holds `path`, if there is one. */
void removals_watch(struct removals *removals, const char *path);
/* Watches git's open folder `refs` for uses of the stash, unless nothing else is watched. */
void removals_watch_stash(struct removals *removals, int refs);

/* If events are missing, each of these is what would lose most. */
struct file_history {
    bool is_watched;
    bool was_removed;
    bool was_remade;     /* removed, and then made anew */
    bool was_restored;   /* removed, other than by a stash and its pop, if git tracks it */
    bool was_unstashed;  /* made anew while a stash that took it away was still there */
    bool was_moved_over; /* by a rename */
};

/* Call it once the job's processes have ended. */
struct file_history removals_history(struct removals *removals, const char *path);
