/* editable.h: makes Python import from a copy what an environment outside the project has installed from the
 * original, as by `pip install -e`. */
#pragma once

#include "runner/sandbox/backend.h"

/* Once, when a copy that needs relocation is made. */
bool editable_prepare(struct workspace *workspace, GError **error);
/* Adds to the invocation's PYTHONPATH in such a copy, and does nothing in any other workspace. */
void editable_enter(const struct workspace *workspace, struct invocation *invocation);
