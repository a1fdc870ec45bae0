/* rules.h: which files a process in a workspace may have, as options for the sandbox's init. */
#pragma once

#include "runner/sandbox/backend.h"

/* May give the invocation a variable too. */
void rules_add(GPtrArray *options, const struct workspace *workspace, struct invocation *invocation,
               struct access access);
void rules_add_option(GPtrArray *options, const char *name, const char *value);
