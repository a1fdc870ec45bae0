/* series.h: runs checks one after the other, in the job's open workspace if it has one, and judges each by
 * itself. The node's services run meanwhile. It records nothing. */
#pragma once

#include "runner/job/checks/outcome.h"
#include "runner/job/execution.h"

/* How much a test runner is asked to say. */
enum verbosity {
    VERBOSITY_AS_WRITTEN,
    VERBOSITY_COUNTS, /* enough to count its tests */
    VERBOSITY_NAMES,  /* and to name those that pass, for a run whose output no one is shown first */
};

struct series_request {
    struct due_checks checks;
    const char *label;     /* that the names of its logs start with */
    struct subject output; /* of the work, for the checks of that */
    enum verbosity verbosity;
    bool is_before_work;
    gint64 time_limit;   /* on each command, if that is less than its own; or 0 */
    GPtrArray *outcomes; /* gets each one; only a stop leaves any out */
    struct arena *arena; /* for those */
    void (*done)(void *data);
    void *data;
};

void series_run(struct execution *execution, struct series_request request);

/* Its words live as long as the job. */
struct due_check series_due(struct execution *execution, const struct check *check, int number);
/* How the check's command would be started. */
struct invocation *series_invoke(struct execution *execution, const struct check *check,
                                 enum verbosity verbosity, GError **error);
