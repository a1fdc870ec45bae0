/* excuse.h: what follows a node is meant to change its world. So before a failed recheck is held against
 * anyone, probes find out whether the node's own dependents are the cause. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

/* For the checks of the node that have failed on `changes` since `seq`. */
struct excuse *excuse_new(const struct change_graph *graph, const struct node *node, const GPtrArray *changes,
                          gint64 seq);
void excuse_free(struct excuse *excuse);

/* Starts the next probe, with this number. False if there is none. */
bool excuse_probe(struct excuse *excuse, struct output *output, int number);
void excuse_note(struct excuse *excuse, const struct job_result *result);
/* Once there is no probe left: whether the dependents account for every failure. */
bool excuse_holds(const struct excuse *excuse);
/* If not, the first failure that they do not account for; or NULL if no check got to run. */
const struct check_result *excuse_remainder(const struct excuse *excuse);
