/* prompter.h: puts a run's `approval` checks to the person at its terminal, one at a time, while the run goes
 * on. */
#pragma once

#include "runner/report/console.h"

typedef struct prompter Prompter;

/* NULL unless stdin and `out` are a terminal that we are in the foreground of. */
struct prompter *prompter_new(FILE *out, struct console *console, const struct run_folder *folder);
void prompter_free(struct prompter *prompter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prompter, prompter_free)

/* In place of the console's, which it passes everything on to. */
struct observer prompter_observer(struct prompter *prompter);
/* True for as long as it has a question to put. */
const bool *prompter_is_asking(const struct prompter *prompter);
