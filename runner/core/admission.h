/* admission.h: whether a node whose needs are over has work to do now. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/needs.h"
#include "runner/core/node_end.h"
#include "runner/core/schedule.h"

struct admission {
    enum {
        ADMIT_WORK,
        ADMIT_END,   /* as `end` says */
        ADMIT_GROW,  /* its cells are to be laid out */
        ADMIT_MERGE, /* `changes`, which the caller takes, must land or get their branches first */
        ADMIT_VET,   /* it is to work on `changes`, likewise taken, once they are known to go together */
        ADMIT_AWAIT, /* the schedule will start it again once a reviewer is over */
    } kind;
    struct node_end end;
    GPtrArray *changes;
};

/* For a node that holds a slot. In a halted run it waits for nothing. */
struct admission admission_decide(struct change_graph *graph, struct need_source *needs,
                                  struct schedule *schedule, const struct node *node, bool is_halted);
/* For a node whose needs keep it from running. */
struct node_end admission_skip(const struct plan *plan, const struct run_state *state,
                               const struct node *node);
