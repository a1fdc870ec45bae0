/* progress.h: a few lines that say where a run under way stands: its counts, then each running node. */
#pragma once

#include "runner/report/forecast.h"
#include "runner/report/screen.h"

/* Start with only the plan and the folder set. */
struct progress {
    const struct plan *plan;
    const struct run_folder *folder;
    struct forecast *forecast;
    gint64 began;
    int most_at_once;
};

/* Printable lines, no more than fill the window, with no line feed after the last. The caller frees them. */
char *progress_describe(struct progress *progress, const struct run_state *state, struct window window);
void progress_clear(struct progress *progress);
