/* tool.h: what a tool of the MCP server is. Each call has a process of its own, in the project's folder, so a
 * tool may block, and may use the commands' code: what it prints on stderr is the message of its failure. */
#pragma once

#include "runner/session/errors.h"
#include "spec/plan/plan.h"

enum { MCP_RESULT_LIMIT = 48 * 1024, MCP_PAGE_LIMIT = MCP_RESULT_LIMIT - 8 * 1024 };

/* The first three agree with the commands' exit statuses. */
enum mcp_code {
    MCP_OK = EXIT_PASSED,
    MCP_INVALID_ARGUMENTS = EXIT_USAGE,
    MCP_FAULT = EXIT_FAULT,
    MCP_INVALID_PLAN,
    MCP_NOT_FOUND,
    MCP_UNDER_WAY,
    MCP_BUDGET_EXCEEDED,
    MCP_TOO_LARGE,
    MCP_BUSY,
    MCP_CODES,
};

enum mcp_effect {
    MCP_READS,
    MCP_STOPS, /* and a second call does no more */
    MCP_ACTS,
};

struct mcp_tool {
    const char *name, *description;
    enum mcp_effect effect;
    const char *arguments; /* the members of `properties` in their JSON Schema */
    const char *required;  /* a list of their names in JSON, or NULL */
    const char *data;      /* the JSON Schema of what it gives */
    /* Returns an mcp_code. With MCP_OK it has set *data, or else printed that on stdout. The arguments fit
     * the schema. `bounds` has no fleet if the server has none. */
    int (*call)(const struct plan_bounds *bounds, json_t *arguments, json_t **data);
};

#define JSON(...) #__VA_ARGS__
#define MCP_FAIL(code, ...) (cli_fail(EXIT_FAULT, __VA_ARGS__), (int)(code))

/* Ends in NULL. */
extern const struct mcp_tool *const mcp_tools[];
