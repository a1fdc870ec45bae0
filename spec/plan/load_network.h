/* load_network.h: reads `network` and `services`. */
#pragma once

#include "spec/plan/form.h"

value_reader read_network, read_services;

/* Holds the `network` of a node to those of its role, its planner and the policy. */
void complete_network(struct loader *loader, struct node *node);
