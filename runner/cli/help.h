/* help.h: a command's --help. */
#pragma once

#include "runner/cli/commands.h"

void help_print(const struct command_syntax *syntax);
/* "fleetrun" and its name. The caller frees it. */
char *help_invocation(const struct command_entry *command);
/* As in "-j, --jobs N". The caller frees it. */
char *help_option_label(const GOptionEntry *option);

struct example {
    const char *command, *arguments, *purpose;
};
/* Ends with a NULL command. */
extern const struct example help_examples[];
