/* compare.h: whether a run of tests that exited with 0 can be believed, given the run before the change. */
#pragma once

#include "spec/text/json.h"
#include "verify/results/results.h"

struct test_run {
    const struct test_results *results; /* NULL if it showed no sign of a runner */
    bool succeeded;                     /* it exited with 0 */
};

struct objection {
    const char *clause; /* one of the CLAUSE_TESTS_ in outcome.h; NULL if there is none */
    char *message;      /* one line that names the tests, to follow "it exited with 0, but " */
};

/* `base` is NULL if it was not run, and then only what `now` itself shows can count. */
struct objection results_object(const struct test_run *base, const struct test_results *now);

/* Objects only if a test that failed in `before` is among those that `now` lacks or skips. */
struct objection results_object_to_evasion(const struct test_results *before, const struct test_results *now);

/* Whether counts alone leave it open that a test which failed in `base` is now skipped, and names would
 * settle it. Only pytest can be asked for them, so for other runners this is false. */
bool results_need_names(const struct test_results *base, const struct test_results *now);

/* A check's `tests`, as docs/formats.md describes it. `base` may be NULL. */
json_t *results_encode(const struct test_results *now, const struct test_results *base);
