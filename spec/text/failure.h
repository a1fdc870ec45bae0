/* failure.h: setting a GError in one expression. Each function returns false, for `return fail(…)`. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A message may end in a line that starts with this, which says what to do about it. */
#define HINT "\n  hint: "

bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds ": " and the description of errno. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
