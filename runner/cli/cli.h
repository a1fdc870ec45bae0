/* cli.h: what the commands share. A command gets its own name as argv[0] and returns the exit status. */
#pragma once

#include "runner/session/errors.h"

struct usage_text {
    const char *arguments, *summary;
    int least, most; /* how many arguments it takes beside the options */
};

/* Leaves the arguments that are no options in argv[1…]. False after printing what is wrong.
 * A command calls it before it does anything: help, the man page and completion learn its options here. */
bool cli_parse(int *argc, char ***argv, const GOptionEntry *entries, struct usage_text usage);

struct session;
/* Loads the plan, and says what a run would do. Returns the exit status. */
int cli_dry_run(struct session *session);

int cli_dispatch(int argc, char **argv);

typedef int command_main(int argc, char **argv);
command_main command_bus, command_help, command_manual, command_completion, command_complete;

command_main command_run, command_resume, command_cancel, command_runs, command_show, command_logs,
    command_report, command_gc, command_doctor, command_ask, command_prompt, command_check, command_graph,
    command_init, command_replay, command_attribute, command_serve, command_schema, command_mcp,
    command_listen, command_skill, command_diff, command_approve, command_reject;
