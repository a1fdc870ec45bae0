/* load_node.h: reads one node's keys over its defaults, and links its needs. */
#pragma once

#include "spec/plan/loader.h"

/* Every node that it may need must have been added. False if it was too malformed to read at all. */
bool load_node(struct loader *loader, struct node *node);
