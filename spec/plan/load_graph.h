/* load_graph.h: turns groups into nodes that are read, linked, in order and guarded.
 * The loader's plan must have no nodes of its own yet. After a diagnostic it is only fit to be freed. */
#pragma once

#include "spec/plan/loader.h"

/* The groups that the plan's files have declared. */
void lay_out_plan(struct loader *loader);

/* These are for a plan that lies over a base. The scope's node is the base's stand-in for `group`. */
void lay_out_cells(struct loader *loader, struct group *group);
void lay_out_tasks(struct loader *loader, const struct node *planner, const json_t *list);
