/* flaky.h: two verdicts on one tree mean a flaky check, whatever an agent did between them. */
#pragma once

#include "spec/event/state.h"

/* Whether an earlier attempt left the same tree, and the check with this number judged that otherwise. */
bool flaky_by_history(const struct run_state *state, const struct attempt_state *attempt, int number,
                      bool passed);
