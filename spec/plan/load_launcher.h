/* load_launcher.h: reads a fleet's `launcher`, and the `resources` that a node asks of it. */
#pragma once

#include "spec/plan/form.h"

/* Each into a pointer. */
value_reader read_launcher, read_resources;
