/* studies.h: the statistics of trials, as JSON and as a table. */
#pragma once

#include "spec/event/state.h"

/* These put members into an open object: a task's counts and estimates, a failed trial's `label`, and
 * `studies` if the run has any. */
void studies_put_task(GString *out, const struct node_state *node);
void studies_put_label(GString *out, const struct node_state *trial);
void studies_put(GString *out, const struct run_state *state);
/* Appends a table for each study. The text is not yet safe to print. */
void studies_describe(GString *out, const struct run_state *state);
