/* The table of tools, in the order that clients list them. */
#include "runner/mcp/reading.h"

extern const struct mcp_tool mcp_catalogue, mcp_match, mcp_check, mcp_run, mcp_start, mcp_resume, mcp_cancel,
    mcp_runs, mcp_events, mcp_attribute, mcp_metrics;

const struct mcp_tool *const mcp_tools[] = {
    &mcp_catalogue, &mcp_match,  &mcp_check,  &mcp_run,    &mcp_start,     &mcp_resume,  &mcp_cancel,
    &mcp_runs,      &mcp_status, &mcp_events, &mcp_result, &mcp_attribute, &mcp_metrics, NULL,
};
