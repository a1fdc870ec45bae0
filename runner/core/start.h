/* start.h: records that an attempt starts. */
#pragma once

#include "runner/core/output.h"

struct start {
    enum attempt_kind kind;
    struct budget budget;
    const struct lookup_result *lookup; /* or NULL */
};

/* `state` is that of the job's node. */
void start_record(struct output *output, const struct node_state *state, const struct job *job,
                  struct start start);
