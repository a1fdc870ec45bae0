/* invoke.h: turns a node's command into what is started: words, folder and environment. NULL on an error. */
#pragma once

#include "runner/job/execution.h"

struct invocation *invoke_command(struct execution *execution, const struct command *command, GError **error);
/* The same for the job's agent, but with no words yet. */
struct invocation *invoke_agent(struct execution *execution, GError **error);
