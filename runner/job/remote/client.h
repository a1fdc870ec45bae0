/* client.h: what the jobs that run behind a launcher share. The executor itself is in executor.h. */
#pragma once

#include "spec/plan/plan.h"

/* `request` must outlive it. */
struct remote *remote_new(const struct plan_request *request);
/* Returns whether a job was lost on the way, and so may still be running. */
bool remote_free(struct remote *remote);
