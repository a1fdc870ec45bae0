/* review_context.h: what a reviewer is shown of the work: the goals, the reports and the diff. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

struct review_context {
    struct edits edits;
    const char *diff;
    const struct attempt_state *earlier; /* its last review of this work, or NULL */
    const char *since;                   /* then, what has changed since */
    bool cut;
};

/* Whether the context holds this ancestor's report. */
bool review_context_covers(const struct node *ancestor);
/* `state` and `context` are NULL before a run. */
void review_context_describe(const struct plan *plan, const struct node *reviewer,
                             const struct run_state *state, const struct review_context *context,
                             GString *prompt);
