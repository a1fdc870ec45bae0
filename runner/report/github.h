/* github.h: output for GitHub Actions, whose runner obeys commands that it finds in a step's log. Outside
 * Actions these do nothing. */
#pragma once

#include "spec/event/state.h"

#include <stdio.h>

/* Replaces stdout and stderr, unless they are files, with streams that defuse every such command but those
 * from the functions below. Call it before anything is printed. */
void github_guard_streams(void);
/* Whether the stream is such a one. Its descriptor must then not be written directly. */
bool github_guards(const FILE *stream);

/* For a guarded stream. Appends what follows a node's last line: its output as a group, and for a failure an
 * annotation at its line and at those of its failing tests in `project`. */
void github_describe(GString *out, const char *project, const struct run_state *state,
                     const struct event *event);
/* Prints an annotation for each place in the rendered errors of a plan. */
void github_annotate_plan(const char *diagnostics);
/* Adds the Markdown report to the step's summary. */
bool github_summarise(const struct run_state *state, GError **error);
