/* forecast.h: how long a run and its nodes still need, going by the plan's recent runs. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/state.h"
#include "spec/plan/plan.h"

/* Reads the earlier runs. It borrows its arguments. */
struct forecast *forecast_new(const struct plan *plan, const struct run_folder *folder,
                              const struct run_state *state);
void forecast_free(struct forecast *forecast);

/* 0 if the node has no past, or has outlasted it. */
gint64 forecast_node(const struct forecast *forecast, const struct node_state *node, gint64 now);

struct time_left {
    gint64 duration;
    bool partial; /* some node's share is not known */
};
/* The longest chain of what remains, or all of it shared among `slots`, whichever is more. */
struct time_left forecast_run(const struct forecast *forecast, int slots, gint64 now);
