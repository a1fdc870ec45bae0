/* load_tasks.h: reads a planner's answer, and holds each task to the ceiling.
 * No text in it is ever taken for a template. */
#pragma once

#include "spec/plan/loader.h"

/* Adds a group for each task in the list. Their nodes must be the next that the plan gets, in that order. */
void declare_tasks(struct loader *loader, const struct node *planner, const struct part *part,
                   const json_t *list);
