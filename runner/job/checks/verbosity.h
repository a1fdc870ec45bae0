/* verbosity.h: asks test runners to say more, through their variables, so that it works under make or a
 * script too. */
#pragma once

#include "runner/process/spawn.h"

/* Makes a runner list its tests if they could not be counted otherwise; `with_names` even if they could. */
void verbosity_ask(struct invocation *invocation, bool with_names);
