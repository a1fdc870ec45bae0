/* verbosity.h: asks test runners to say more, through their variables, so that it works under make or a
 * script too. */
#pragma once

#include "runner/process/spawn.h"
#include "spec/text/regex.h"

/* Makes a runner list its tests if they could not be counted otherwise; `with_names` even if they could. */
void verbosity_ask(struct invocation *invocation, bool with_names);
/* The output less the names of passes, which would crowd a failure out of the evidence. NULL if it is too
 * long for that. */
GString *verbosity_undo(struct subject output);
/* The files, as pytest printed them, whose code skipped a test in such a run. The caller frees the list. */
char **verbosity_find_skippers(struct subject output);
