/* call.h: what can be told about a tool call from its name and input alone. */
#pragma once

#include "spec/event/event.h"

/* True for the edit tool, and for a shell command that plainly writes files. */
bool call_edits(const struct event *call);
/* True for a shell command that does more than look at files, and so may be a build or a test. */
bool call_exercises(const struct event *call);
/* True for a tool of no known kind, and for one that delegates. */
bool call_is_opaque(const struct event *call);
/* The tool and its main argument, on one short line. */
char *call_label(const struct event *call);
/* The command, path or query in a call's input, or NULL. */
const char *call_argument(const json_t *input);
