/* readonly_command.h: whether a shell command only reads or searches, for an agent that has no other way to
 * look at files. It trusts PATH and the programs' own settings, and nothing else: what it does not understand
 * is TOOL_SHELL. */
#pragma once

#include "spec/plan/role.h"

/* TOOL_READ, TOOL_SEARCH (if any part of it searches) or TOOL_SHELL. */
enum tool readonly_command_classify(const char *script);
/* The script in `bash -lc SCRIPT`, or else a copy of `command`. The caller frees it. */
char *readonly_command_unwrap(const char *command);
/* Tells a model which commands pass as these kinds of tool. */
void readonly_command_describe(unsigned tools, GString *prompt);
