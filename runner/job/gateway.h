/* gateway.h: gives a job's workspace the network that its node asks for, and records what is refused. */
#pragma once

#include "runner/job/execution.h"

/* For a workspace that is about to be opened; NULL if the machine's network will do. It lives as long as the
 * job. Only with `is_heard` are refusals recorded. */
struct gateway *gateway_new(struct execution *execution, bool hides_files, bool is_heard);
/* Makes the namespace. It belongs in a worker. */
void gateway_prepare(struct gateway *gateway, const struct workspace *workspace);
/* Sets the execution's `proxy`. Without a namespace, the job fails if its network is limited. */
void gateway_open(struct gateway *gateway);
/* It need not be open. */
void gateway_close(struct gateway *gateway);
