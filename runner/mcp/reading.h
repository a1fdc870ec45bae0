/* reading.h: what the tools that read a run share with those that start one. */
#pragma once

#include "runner/mcp/tool.h"
#include "runner/session/lookup.h"

// clang-format off
#define RUN_ARGUMENT JSON("run": {"type": "string", "pattern": "^([0-9-]+|latest)$", \
                                  "description": "A run id, or latest."})
#define STATUS_MEMBERS JSON("run": {"type": "string"}, "status": {"enum": ["running", "passed", "failed", "skipped", "cancelled", "waiting"]})
/* The data of a tool that gives a status or a result. */
#define RUN_DATA "{\"properties\": {" STATUS_MEMBERS "}," JSON("type": "object", "required": ["run", "status"]) "}"
// clang-format on

/* The run that the argument `run` names, or the latest. NULL after saying that there is none. */
struct run_folder *reading_find(const struct plan_bounds *bounds, const json_t *arguments);
/* Folds that run, once it has ended or the argument `wait` has run out. Returns an mcp_code. */
int reading_fold(const struct plan_bounds *bounds, const json_t *arguments, struct stored *stored);

extern const struct mcp_tool mcp_status, mcp_result;
