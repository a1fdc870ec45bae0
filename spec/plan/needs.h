/* needs.h: turns the names in `needs` into nodes: a matrix's cells, paired by axis, or all of an include. */
#pragma once

#include "spec/plan/loader.h"

/* Sets the node's `needs`, in rising order, and its `need_sets`. */
void link_needs(struct loader *loader, struct node *node);
/* For a plan over a base. Puts in its `relinked` the users of this node of the base, which now stands for
 * more. */
void relink_users(struct loader *loader, const struct node *grown);
/* Leaves each stand-in only the needs that compute its matrix, and the matrices that it may pair with. Its
 * other needs are for its cells to wait for. */
void narrow_awaiting(struct plan *plan);
