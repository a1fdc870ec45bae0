/* console.h: prints a run for a person, as it goes or from the store. */
#pragma once

#include "runner/store/recorder.h"
#include "runner/store/store.h"
#include "spec/plan/plan.h"

#include <stdio.h>

typedef struct console Console;

enum verbosity { VERBOSITY_USUAL, VERBOSITY_QUIET, VERBOSITY_VERBOSE };

/* Prints a run's events once they are committed, and on a terminal its progress, from the main loop. A reader
 * that is slow, or gone, does not hold up the run. */
struct console *console_new(FILE *out, enum verbosity verbosity, const struct plan *plan,
                            const struct run_folder *folder);
struct observer console_observer(struct console *console);
/* Keeps the progress off the screen, as while a person types. */
void console_hide_progress(struct console *console, bool hides);
/* Waits until all is printed. */
void console_free(struct console *console);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Console, console_free)

/* Prints a stored run, or each attempt of `node` if that isn't NULL. */
void console_show(FILE *out, const struct run_state *state, const struct node_state *node);
