/* warnings.h: what `check` finds, as JSON, the same on the command line and over MCP. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/text/mask.h"

/* Prints the plan's size and lint_plan's warnings on stdout. */
void warnings_print_json(const struct plan *plan, const GArray *warnings, const struct mask *mask);
