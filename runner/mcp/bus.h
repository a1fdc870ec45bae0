/* bus.h: the tools for the bus of the server's fleet. A client cannot name another bus, or another author. */
#pragma once

#include "runner/mcp/tool.h"

/* `tools`, then the bus's, then NULL. Free the list alone. */
const struct mcp_tool **mcp_with_bus(const struct mcp_tool *const *tools);
