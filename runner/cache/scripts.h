/* scripts.h: the files that say what a command will do. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/text/digest.h"

/* Of its `inputs`, and of each script or executable file that it names, as they are in the project. It
 * blocks. */
struct digest scripts_digest(const struct plan *plan, const struct node *node);
