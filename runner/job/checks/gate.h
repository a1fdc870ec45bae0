/* gate.h: a command that needs an agent and runs tests is a check on that agent's work. Any other may be a
 * deployment, and is never run again. */
#pragma once

#include "runner/job/checks/outcome.h"
#include "runner/job/execution.h"

/* The node's command as a check, numbered after those of its `verify`. */
struct due_check gate_due(struct execution *execution);
/* For a command that has exited. Calls `then` with its outcome as a check, which is NULL if it is no gate,
 * unless there is a note to record.
 */
void gate_hear(struct execution *execution, struct subject output, struct subject errors,
               void (*then)(void *data, struct check_outcome *outcome, bool is_gate), void *data);
