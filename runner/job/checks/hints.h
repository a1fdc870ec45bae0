/* hints.h: what to change in the plan, where a check may have failed for the sandbox's sake and not the
 * work's. */
#pragma once

#include "runner/job/execution.h"

/* `output` is what the check printed. The result is a constant, or NULL. */
const char *hints_for_failure(const struct execution *execution, const char *output);
