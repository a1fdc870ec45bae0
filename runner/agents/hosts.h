/* hosts.h: the hosts of an agent's model provider, which stay within its reach whatever its `network`. */
#pragma once

#include "runner/process/spawn.h"
#include "spec/plan/fleet.h"

/* Patterns, as `struct host`. They follow from the agent's kind, its `base_url`, its model and the variables
 * that it is started with. A command has none. */
GArray *provider_hosts(const struct assignment *assignment, const struct invocation *invocation);
