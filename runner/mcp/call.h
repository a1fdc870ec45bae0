/* call.h: a tool's schemas, and one call of it in a child process, up to the envelope that answers it. */
#pragma once

#include "runner/mcp/tool.h"

#include <sys/types.h>

/* The tool's entry in `tools/list`. */
json_t *call_describe(const struct mcp_tool *tool);
json_t *call_refusal(enum mcp_code code, const char *message);

/* Forks, so the caller must have no other thread. The child writes the envelope to the pipe *reply and ends,
 * or is killed if the caller ends first. Returns -1 with errno set if it could not start. */
pid_t call_start(const struct mcp_tool *tool, const struct plan_bounds *bounds, json_t *arguments,
                 int *reply);
