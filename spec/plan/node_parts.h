/* node_parts.h: gives each trial, and the reviewer of each `review` check, a node of its own. */
#pragma once

#include "spec/plan/loader.h"

/* For all of the plan's own nodes, once they are read. They may move, unless there is room already. */
void add_parts(struct loader *loader);
