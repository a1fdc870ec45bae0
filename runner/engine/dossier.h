/* dossier.h: what a reviewer is shown of the work: the goals, the reports and the diff. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

struct dossier {
    struct edits edits;
    const char *diff;
    const struct attempt_state *earlier; /* its last review of this work, or NULL */
    const char *since;                   /* then, what has changed since */
    bool cut;
};

/* Whether the dossier holds this ancestor's report. */
bool dossier_covers(const struct node *ancestor);
/* `state` and `dossier` are NULL before a run. */
void dossier_describe(const struct plan *plan, const struct node *reviewer, const struct run_state *state,
                      const struct dossier *dossier, GString *prompt);
