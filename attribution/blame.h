/* blame.h: where a trace went wrong, supposing that it did. A pure function of the trace. */
#pragma once

#include "spec/trace/trace.h"

enum { MAX_SUSPECTS = 4, MAX_REASONS = 3 };

struct suspect {
    const struct step *step;          /* an agent's own: its `agent` and `at` are the blame */
    double confidence;                /* the model's probability of this step; a runner-up's may be higher */
    const char *reasons[MAX_REASONS]; /* constant phrases, weightiest first; NULL after the last */
};

struct blame {
    struct suspect suspects[MAX_SUSPECTS]; /* the one to blame, then the runners-up, each at its own place */
    int count;                             /* 0 if no agent did anything */
};

struct blame blame_trace(const struct trace *trace);
