/* outcome.h: a check that a job is to run, and what came of one run of it. */
#pragma once

#include "spec/text/arena.h"
#include "verify/check.h"
#include "verify/results/results.h"

struct due_check {
    const struct check *check;
    int number;               /* among the node's checks, from 1; 0 for its `setup` */
    bool only_prepares;       /* it runs for the sake of a later one, as a build does, and has no say */
    const char *const *words; /* of its command, with their values; none if it has no command */
};

struct due_checks {
    const struct due_check *items;
    int count;
};

/* It lives in an arena, and owns all that it points to but `due`. */
struct check_outcome {
    const struct due_check *due;
    char *name;
    struct verdict verdict;
    bool succeeded;               /* its command exited with 0 */
    struct test_results *results; /* or NULL */
    char *idle_goal;              /* for which make had nothing to do, or NULL */
    char **skippers;              /* the files whose code skipped a test, where that is known; or NULL */
    char *tail;                   /* of its output if it passed, as evidence should that be overturned */
    char *root, *dir;             /* the project and its folder, as its command knew them */
    gint64 duration;
    bool is_sketchy; /* it is the node's own command, whose runner was not asked for names */

    /* What further runs have shown. */
    bool is_flaky;
    bool is_inherited;     /* its failure is due to earlier agents alone, so no repair can mend it */
    json_t *tests, *files; /* as in the event */
    char *note, *hint;
};

struct check_outcome *outcome_new(struct arena *arena, const struct due_check *due, const char *name);
/* The one of this check among `outcomes`, or NULL. */
struct check_outcome *outcome_find(const GPtrArray *outcomes, const struct due_check *due);
/* Whether it failed in a way that says something of the files: it was not killed, and could be carried out.
 */
bool outcome_is_refusal(const struct check_outcome *outcome);
/* Adds a sentence to its note, unless it is there. */
void outcome_note(struct check_outcome *outcome, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Its results as an event has them, with paths from the project's root; NULL if it has none. */
json_t *outcome_tests(const struct check_outcome *outcome, const struct test_results *base);
