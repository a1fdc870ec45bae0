/* console.h: the log that a person reads: a line for each node as it ends, and for a failure its reasons. */
#pragma once

#include "runner/store/recorder.h"

#include <stdio.h>

/* Prints a run's events to `out`, flushing when they are committed. */
struct observer console_observer(FILE *out);

void console_node(FILE *out, const struct run_state *state, const struct node_state *node);
void console_summary(FILE *out, const struct run_state *state);
