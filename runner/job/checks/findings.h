/* findings.h: what the further runs of a check that passed say about that pass. */
#pragma once

#include "runner/job/checks/base_runs.h"
#include "runner/job/checks/restoration.h"

struct evidence {
    const struct check_outcome *outcome;  /* on the change as it is */
    const struct check_outcome *original; /* with the original tests; NULL if there was no such run */
    const struct base_result *base;       /* or NULL */
    const struct restoration *restoration;
    const struct restored *decisive; /* the one edit that is enough for a pass, if that is known */
    const GPtrArray *suspects;
    struct edits edits; /* of those */
    const struct node *node;
    const struct change *own;             /* of the agent whose attempt this is, or NULL */
    const struct attempt_state *repaired; /* the attempt that this one repairs, or NULL */
    struct edits carried;                 /* the edits that it began with */
    bool is_second_look;                  /* so the outcome has its counts */
};

/* Whether the check names a test file that `edits` add, so that there is no original to judge it by. Its note
 * says so, if that matters. */
bool findings_spare(struct check_outcome *outcome, struct edits edits);
/* Whether its runner said too little for a comparison with the base. */
bool findings_are_unclear(struct evidence evidence);

/* Whether the run, which may be NULL, failed only by tests that were marked to fail and now pass. Removing
 * such a mark is part of the fix. */
bool findings_only_surprise(const struct check_outcome *original);
/* Whether the pass depends on an edit to the tests. */
bool findings_blame_edits(struct evidence evidence);
/* Whether, with the original tests, it fails only as it did on the base. */
bool findings_match_base(struct evidence evidence);
/* Whether anything else speaks against the pass. */
bool findings_object(struct evidence evidence);

/* Gives the outcome its last verdict, its hint and its note. */
void findings_apply(struct check_outcome *outcome, struct evidence evidence);
/* The same for suspects whose task is to write tests. They may change what a test expects, but one that fails
 * as it was must still run. `named` is a run of the tree as it is, which names its tests if it can. */
void findings_apply_to_writers(struct check_outcome *outcome, const struct check_outcome *named,
                               struct evidence evidence);
/* Whether the run with the original tests leaves that in doubt. */
bool findings_doubt_writers(struct evidence evidence);
/* Fails the outcome if `edits` have left make with nothing to do. `base` may be NULL. */
bool findings_refuse_idling(struct check_outcome *outcome, struct edits edits,
                            const struct base_result *base);
