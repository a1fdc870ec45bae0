/* load_trials.h: reads a node's `trials`. */
#pragma once

#include "spec/plan/form.h"

/* Into a pointer. */
value_reader read_trials;
