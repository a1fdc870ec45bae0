/* plain_diff.h: one file's part of a git patch, in time that follows the texts' size and in constant memory.
 * Hunks are found by looking a little ahead, so they may be longer than they need be. */
#pragma once

#include "spec/event/change.h"
#include "spec/text/regex.h"

#include <stdio.h>

/* Writes nothing and returns false unless both sides are text files, or absent. */
bool plain_diff_write(FILE *out, const struct edit *edit, struct subject old, struct subject new);

/* The path after `prefix`, in git's quotes. The caller frees it. */
char *plain_diff_quote(const char *prefix, const char *path);
/* The mode that git records for a file or symlink. */
unsigned plain_diff_mode(unsigned mode);
