/* cli.h: what the commands share. A command gets its own name as argv[0] and returns the exit status. */
#pragma once

#include "spec/text/failure.h"

enum exit_status { EXIT_PASSED, EXIT_FAILED, EXIT_USAGE, EXIT_FAULT, EXIT_SIGNAL_BASE = 128 };

struct usage_text {
    const char *arguments, *summary;
    int least, most; /* how many arguments it takes beside the options */
};

/* Leaves the arguments that are no options in argv[1…]. False after printing what is wrong. */
bool cli_parse(int *argc, char ***argv, const GOptionEntry *entries, struct usage_text usage);
/* Prints "fleetrun: error: …" and returns `status`. */
int cli_fail(enum exit_status status, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A path as short as the current folder allows. */
char *cli_show_path(const char *path);

int command_run(int argc, char **argv);
