/* agent.h: the agent's side of the work: starting it, and holding what it says to its contract, the
 * fleet's policy and its budget while it runs. A monitor lives in its execution's arena. */
#pragma once

#include "runner/job/execution.h"
#include "runner/job/prompt.h"

struct monitor *monitor_new(struct execution *execution);
/* Starts the agent with `launch`, which lacks only its invocation and input. */
bool monitor_start(struct monitor *monitor, const struct prompt_context *context, struct launch *launch,
                   GError **error);
/* Records one event of the agent's, and holds it to the rules. A stream_listener, whose data is the monitor.
 */
void monitor_hear(void *data, struct event *event);
void monitor_feed(struct monitor *monitor, enum stream stream, const char *bytes, size_t size);

/* After the process has ended. Fails the attempt if the stream shows why, and then may set *ending.
 * Returns the answer, or NULL if that is simply its stdout. */
const char *monitor_finish(struct monitor *monitor, const struct process_result *result,
                           enum work_ending *ending);
