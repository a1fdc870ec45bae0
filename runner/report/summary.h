/* summary.h: the lines that end a run's log, in plain text with no control characters. */
#pragma once

#include "spec/event/state.h"

/* What broke and what to do about it, then the verdict, the changes and the usage. */
void summary_append(GString *out, const struct run_state *state);
/* The one line that says how the run ended. */
void summary_append_verdict(GString *out, const struct run_state *state);
