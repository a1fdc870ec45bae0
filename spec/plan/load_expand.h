/* load_expand.h: reads a planner's `expand`. */
#pragma once

#include "spec/plan/form.h"

/* Into a pointer. Its keys that are a node's are only kept, as the defaults of its tasks. */
value_reader read_expand;
