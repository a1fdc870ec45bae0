/* scripts.h: the files and branches that say what a command will do. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"
#include "spec/text/digest.h"

/* Of its `inputs`, and of each script or executable file that it names, as they are in the project, and of
 * where the branches of its needs point. It blocks. */
struct digest scripts_digest(const struct plan *plan, const struct run_state *state, const struct node *node);
