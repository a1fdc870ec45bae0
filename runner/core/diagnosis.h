/* diagnosis.h: for each check that a node has failed, looks among the changes before it for the one that
 * broke the check, and records what it finds. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

/* NULL if the node's latest attempt calls for none. */
struct diagnosis *diagnosis_new(const struct change_graph *graph, struct output *output,
                                const struct node *node, gint64 now);
void diagnosis_free(struct diagnosis *diagnosis);

/* Starts the next probe. False if the diagnosis is over. */
bool diagnosis_advance(struct diagnosis *diagnosis, gint64 now, bool is_halted);
void diagnosis_note(struct diagnosis *diagnosis, const struct job_result *result);
