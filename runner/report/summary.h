/* summary.h: the lines that end a run's log, in plain text with no control characters. */
#pragma once

#include "spec/trace/state.h"

void summary_append(GString *out, const struct run_state *state);
