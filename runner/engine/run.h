/* run.h: what the parts of the engine share while a run is under way. */
#pragma once

#include "runner/engine/engine.h"
#include "runner/engine/schedule.h"
#include "runner/process/process.h"

struct run {
    const struct plan *plan;
    const struct run_folder *folder;
    const struct run_options *options;
    struct recorder *recorder;
    const struct run_state *state;
    struct supervisor *supervisor;
    struct schedule *schedule;
    GHashTable *attempts;       /* those under way */
    GHashTable *sleepers;       /* task → the timer of its back-off */
    GHashTable *secret_outputs; /* node id → an output that the journal holds only masked */
    bool timed_out, forced;
    char *halt_reason; /* set once nothing more may start */
    int signal;
    GError *fault;
};

/* Stops all work, giving processes `grace` to end. The first reason stands. */
void run_halt(struct run *run, const char *reason, gint64 grace);
/* Halts because fleetrun itself cannot go on. Takes `error`. */
void run_fault(struct run *run, GError *error);

static inline const struct node_state *run_node_state(const struct run *run, const struct node *node) {
    return state_node(run->state, node->id);
}

/* task.c: a node's life, from the scheduler's decision to its last event. */
void task_start(struct run *run, const struct node *node);
void task_skip(struct run *run, const struct node *node);
void task_cancel(struct run *run, const struct node *node);
