/* cli.h: what the commands share. A command gets its own name as argv[0] and returns the exit status. */
#pragma once

#include "spec/text/failure.h"
#include "spec/text/mask.h"

enum exit_status { EXIT_PASSED, EXIT_FAILED, EXIT_USAGE, EXIT_FAULT, EXIT_SIGNAL_BASE = 128 };

struct usage_text {
    const char *arguments, *summary;
    int least, most; /* how many arguments it takes beside the options */
};

/* Leaves the arguments that are no options in argv[1…]. False after printing what is wrong.
 * A command calls it before it does anything: help, the man page and completion learn its options here. */
bool cli_parse(int *argc, char ***argv, const GOptionEntry *entries, struct usage_text usage);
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

int cli_dispatch(int argc, char **argv);

typedef int command_main(int argc, char **argv);
command_main command_bus, command_help, command_manual, command_completion, command_complete;

command_main command_run, command_resume, command_cancel, command_runs, command_show, command_logs,
    command_report, command_gc, command_doctor, command_ask, command_prompt, command_check, command_graph,
    command_init, command_replay, command_attribute, command_serve, command_schema, command_mcp,
    command_listen, command_skill;
