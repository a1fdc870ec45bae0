/* allowance.h: the fleet's budget as one sum for all the runs that AI clients and bus workers start in a
 * project. Each such run's folder notes the cap that it was granted; what it spent is in its journal. */
#pragma once

#include "runner/session/session.h"

/* What those runs have spent or, while under way, may still spend. */
struct budget allowance_taken(const char *root);

enum grant {
    GRANT_WHOLE,   /* all that the plan asks for, or it needs none */
    GRANT_PARTIAL, /* what is left, which is less */
    GRANT_REFUSED, /* nothing is left */
    GRANT_FAILED,
};

/* Lowers the loaded plan's budget to what is left of the sum, and makes its run unless the session has one.
 * With `waits`, it first waits for other runs to give back what they hold, or for a stopping signal.
 * Sets *error unless the run can go ahead. */
enum grant allowance_draw(struct session *session, const char *root, bool waits, GError **error);
