/* load_fleet.h: reads a fleet, and finds an agent in it by name. */
#pragma once

#include "spec/plan/form.h"

/* Into the loader's plan. NULL gives the defaults. */
void load_fleet(struct loader *loader, const struct tree *fleet);
/* Into a pointer. The name of a CLI that the fleet does not declare adds that agent to it. */
value_reader read_agent;
