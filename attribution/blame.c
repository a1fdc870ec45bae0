#include "attribution/blame.h"

struct blame blame_trace(const struct trace *trace) {
    struct blame blame = {0};
    for (int i = 0; i < trace_length(trace) && !blame.count; i++) {
        const struct step *step = trace_step(trace, i);
        if (step->kind == STEP_MESSAGE || step->kind == STEP_CALL || step->kind == STEP_ANSWER)
            blame.suspects[blame.count++] = (struct suspect){step, 0, {"it is the first step of an agent"}};
    }
    return blame;
}
