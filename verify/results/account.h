/* account.h: what results keep of each runner, which the readers fill in and the comparison works from. */
#pragma once

#include "verify/results/results.h"

/* A named case. It owns its texts. */
struct entry {
    char *name, *file, *message;
    char *suite; /* the file, class or package that has it, or NULL */
    char *alias; /* what to compare in place of the name, or NULL */
    int line;
    enum test_status status;
    bool is_load_error;
    bool is_whole;   /* it stands for a file or package of which no test was named */
    bool is_heading; /* it only sums up others, or never ended, so it is compared but not shown */
    bool is_open;    /* it began, and has no verdict yet */
};

struct entry *entry_new(const char *name, enum test_status status);
void entry_free(void *data);
/* Keeps the first message that is not blank. `entry` may be NULL, here and below. */
void entry_explain(struct entry *entry, const char *text);
/* Offers a frame of a stack. The innermost one in the project's own files is kept. */
enum frame_order { INNERMOST_FIRST, INNERMOST_LAST };
void entry_locate(struct entry *entry, const char *file, const char *line, enum frame_order order);
/* The same for the first `file:line` in a line of JavaScript's stack, or the like. */
void entry_locate_in(struct entry *entry, const char *frame);
/* Moves the entry to the place that `found` has, if any: the line that failed is better than the test's
 * first. */
void entry_take_place(struct entry *entry, struct entry *found);
/* Whether the title is a script's path, which is what node:test calls a file that reported no test. */
bool entry_names_script(const char *title);

struct runner {
    const char *name;
    /* Matches the part of a name that comes from a test's data. NULL if any part may. */
    const char *data;
    bool names_on_request; /* another run can be made to name the tests that pass */
    bool is_build_tool;    /* it has a word on tests whatever it was asked to do */
};

/* How many tests one run had. Load errors and whole files are no tests. */
struct extent {
    gint64 ran, skipped;
};

/* The sum of one runner's runs. */
struct account {
    const struct runner *runner;
    const char *label; /* the runner's name, unless its output told of a better one */
    gint64 counts[TEST_STATUSES];
    GArray *runs;     /* of struct extent, in order */
    bool has_repeats; /* some test was counted more than once */
    gint64 unfinished;
    GPtrArray *entries;
    bool is_seen;    /* there is no doubt that the runner ran */
    bool is_terse;   /* it seemed to tell of whole packages in place of the tests that passed */
    bool is_verbose; /* it certainly did not */
    bool is_mute_on_success;
};

struct account *account_new(const struct runner *runner);
void account_free(void *data);
/* Adds a run, and takes its entries out of the array. With no `counts`, the entries are counted. `repeats` is
 * how many of the passed and failed are a test that was counted already. */
void account_add_run(struct account *account, GPtrArray *entries, const gint64 *counts, gint64 repeats);

/* Takes the array, and drops the accounts that were not seen. NULL if that leaves none. */
struct test_results *results_new(GPtrArray *accounts);

/* The readers of files, which results_read_file chooses from. */
bool junit_read(const char *text, GPtrArray *entries, GError **error);
bool ctrf_read(const char *text, GPtrArray *entries, GError **error);
