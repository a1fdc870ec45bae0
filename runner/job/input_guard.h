/* input_guard.h: halts the run if a trial's files are edited under it, before a result can rest on them. */
#pragma once

#include "runner/job/execution.h"

struct input_guard *input_guard_new(void);
void input_guard_free(struct input_guard *guard);
/* A step. */
void input_guard_check(struct input_guard *guard, struct execution *execution);
