/* launch.h: a client's run, in a process and session of its own. Failures are printed here. */
#pragma once

#include "runner/mcp/tool.h"
#include "runner/session/session.h"

/* Has the session keep to the server's fleet, if there is one. */
void launch_bind(struct session *session, const struct plan_bounds *bounds);
/* Runs the session's plan, or goes on with the run in its `folder`. Returns an mcp_code, and sets *id for the
 * caller to free. A run in the background has begun by then, and outlives the caller. Any other has ended,
 * and is cancelled if the caller ends first. */
int launch_run(struct session *session, const char *root, bool background, char **id);
