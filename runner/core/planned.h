/* planned.h: records the plan's nodes, as resolved. */
#pragma once

#include "runner/core/output.h"

void planned_record(const struct plan *plan, const struct node *node, struct event_sink sink);
/* Records the nodes from index `first` on, and again each earlier one that now needs them. */
void planned_record_growth(const struct plan *plan, int first, struct event_sink sink);
