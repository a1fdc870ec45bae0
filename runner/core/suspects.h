/* suspects.h: the agents' changes that a job's checks stand in judgement of. */
#pragma once

#include "runner/core/job.h"

/* For an agent that may edit, its own change. For a node that only runs or reads, those of the agents that it
 * needs, and any others' edits to tests that its checks have not judged. For a node that has passed, those
 * that it had not seen then. Changes that are meant to alter the tests are left out. They are in order, all
 * are in the job's tree, and the caller frees the list. */
GPtrArray *suspects_of(const struct plan *plan, const struct run_state *state, const struct job *job);
/* Those, with its own and those that a node that only reads would judge. `with_writers` adds the changes of
 * agents whose task is to write tests, short of `tests: editable`. */
GPtrArray *suspects_ever(const struct plan *plan, const struct run_state *state, const struct job *job,
                         bool with_writers);
/* Whether the job is an agent's attempt whose change, once it has one, will be a suspect. */
bool suspects_will_include_own(const struct job *job);
/* Every change that the job's tree holds, landed or not, in order, but for its own. */
GPtrArray *suspects_among(const struct run_state *state, const struct job *job);
