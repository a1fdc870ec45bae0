/* turns.h: nodes that resolve a conflict take turns where they could conflict again, so that each starts from
 * the work of the one before. None starts while another agent may yet make a change that it has not seen. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

struct turns *turns_new(const struct change_graph *graph, const struct output *output);
void turns_free(struct turns *turns);

/* True if the node has its turn. Otherwise it waits, until turns_next names it. */
bool turns_take(struct turns *turns, const struct node *node);
/* It need not have one, nor wait for one. */
void turns_leave(struct turns *turns, const struct node *node);
/* A node that now has its turn, as all have in a halted run; or NULL. */
const struct node *turns_next(struct turns *turns, bool is_halted);
