/* commands.h: what is known about each command, for help, the man page and completion. */
#pragma once

#include "runner/cli/cli.h"

struct command_entry {
    const char *name;    /* "" for running a plan */
    const char *summary; /* NULL for one that only programs call */
    command_main *run;
    bool supervises; /* it may run nodes from its own process, and so end every child of that */
};

/* Those that people use, from index 0, which runs a plan; then NULL. */
const struct command_entry *commands_at(size_t index);
/* Among those. NULL if there is none. */
const struct command_entry *commands_find(const char *name);
/* Says that `word` is no command, and what it may have meant. Returns the exit status. */
int commands_refuse(const char *word);

/* Valid only during the call that it is passed to. */
struct command_syntax {
    const struct command_entry *command;
    const GOptionEntry *options;
    struct usage_text usage;
};
typedef void syntax_reader(const struct command_syntax *syntax, void *data);
/* Starts the command, which goes no further than cli_parse, and passes on what it would have parsed. */
void commands_inspect(const struct command_entry *command, syntax_reader *read, void *data);
/* For cli_parse. True if this is such a call, and the command must stop. */
bool commands_intercept(const GOptionEntry *options, struct usage_text usage);
/* The one that was dispatched. */
const struct command_entry *commands_current(void);
