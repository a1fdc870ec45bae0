/* protocol.h: the Model Context Protocol over stdin and stdout: JSON-RPC, a message a line. It knows nothing
 * of runs, and waits for nothing but its streams. */
#pragma once

#include "runner/mcp/tool.h"

enum { MCP_MESSAGE_LIMIT = 8 << 20, MCP_CALL_LIMIT = 32 };

/* Serves until stdin ends or stdout breaks. `tools` ends in NULL. */
void mcp_serve(const struct mcp_tool *const *tools, const struct plan_bounds *bounds,
               const char *instructions);
