/* errors.h: how a command, or a server that acts for one, says that it failed: exit statuses and stderr. */
#pragma once

#include "spec/text/failure.h"
#include "spec/text/mask.h"

enum exit_status { EXIT_PASSED, EXIT_FAILED, EXIT_USAGE, EXIT_FAULT, EXIT_WAITING, EXIT_SIGNAL_BASE = 128 };

/* Prints "fleetrun: error: …" and returns `status`. */
int cli_fail(enum exit_status status, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A path as short as the current folder allows. */
char *cli_show_path(const char *path);

/* Prints and clears *error unless `ok`, which it returns: one output that fails must not cost the others. */
bool cli_tell(bool ok, GError **error);
/* False, after saying so, if stdout could not be written. A reader that has seen enough and left is no fault.
 */
bool cli_flush(void);
/* Applies `mask` to all errors from now on. It must outlive them. */
void cli_mask_errors(const struct mask *mask);
void cli_print_error(const char *text);
