/* recheck.h: checks a landing's changes as a whole, and withholds those that break a check. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

/* `changes` must outlive it. `jobs` is how many checks may run at once. `serial` numbers its batch and its
 * probes, and goes up with each. */
struct recheck *recheck_new(struct change_graph *graph, struct output *output, GPtrArray *changes, int jobs,
                            int *serial);
void recheck_free(struct recheck *recheck);

enum recheck_status {
    RECHECK_RUNNING,
    RECHECK_PASSED,
    RECHECK_WITHHELD, /* a node was failed, so the rest must be checked anew */
    RECHECK_HALTED,
};
/* Starts what jobs it can. Call it again after each has been noted. */
enum recheck_status recheck_advance(struct recheck *recheck, bool is_halted);
void recheck_note(struct recheck *recheck, const struct job *job, const struct job_result *result);
/* After RECHECK_WITHHELD: the node that was failed, if its attempt now has the evidence for a repair. */
const struct node *recheck_culprit(const struct recheck *recheck);
