/* matrix.h: reads a matrix: its axes, wherever their values come from, and the cells that `exclude` leaves.
 */
#pragma once

#include "spec/plan/loader.h"

/* Sets the group's axes and sources, and gives the most nodes that it can become. */
gint64 matrix_read(struct loader *loader, struct group *group);
/* Of int: the numbers of its cells. */
GArray *matrix_cells(struct loader *loader, const struct group *group);
const char *matrix_cell_id(struct loader *loader, const struct group *group, int cell);
