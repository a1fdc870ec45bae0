/* Jest. It names the tests that pass only for a single file, or with --verbose. */
#include "verify/results/reader.h"

#include <string.h>

enum { LISTING = FIRST_MODE, DETAILS = FIRST_MODE << 1, INDENT = 2 };

static void read_file(struct reader *reader, char **groups) {
    reader_set(&reader->suite, groups[1]);
    reader_set_heading(reader, 0, NULL);
    reader->current = NULL;
}

static void read_heading(struct reader *reader, char **groups) {
    reader_set_heading(reader, strlen(groups[1]) / INDENT, groups[2]);
}

static void read_result(struct reader *reader, char **groups) {
    g_autofree char *name = reader_nested_name(reader, strlen(groups[1]) / INDENT, " › ", groups[4]);
    reader_add(reader, name, *groups[2] ? TEST_PASSED : *groups[3] ? TEST_FAILED : TEST_SKIPPED);
}

static void read_load_error(struct reader *reader, G_GNUC_UNUSED char **groups) {
    if (reader->suite)
        reader_merge(reader, reader->suite, TEST_FAILED)->is_load_error = true;
}

static void read_failure(struct reader *reader, char **groups) {
    /* Of two tests with one name, the one that was listed last may have passed. */
    const struct entry *listed = reader_find(reader, groups[1]);
    if (!listed)
        reader_add(reader, groups[1], TEST_FAILED);
}

static void read_exit(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->has_begun = true;
    reader->current = NULL;
}

static void read_totals(struct reader *reader, char **groups) {
    reader_set_counts(reader, reader_tally(groups[1], "passed"),
                      reader_tally(groups[1], "failed") + reader_count_load_errors(reader),
                      reader_tally(groups[1], "skipped|todo"));
    reader_finish(reader, NULL);
}

static const struct rule rules[] = {
    {ANY_MODE, " ?(?:PASS|FAIL) +([^>\\[]*?\\.[cm]?[jt]sx?)(?: \\([^()]*\\))?$", read_file, LISTING},
    {ANY_MODE, "Tests: {7}((?:\\d+ [a-z]+, )*\\d+ total)$", read_totals, 0},
    {ANY_MODE, "No tests found, exiting with code \\d$", reader_finish, 0},
    {ANY_MODE, "  ● +process\\.exit called with ", read_exit, DETAILS},
    {AWAKE, "  (?:● Console$|● Cannot log after|console\\.\\w+$)", read_nothing_more, DETAILS},
    {AWAKE, "  ● Test suite failed to run$", read_load_error, DETAILS},
    {AWAKE, "  ● (\\S.*)", read_failure, DETAILS},
    {LISTING, "( ++)(?:([✓√])|([✕×])|○ skipped|✎ todo) (.*?)(?: \\([\\d.]+ m?s\\))?$", read_result, 0},
    {LISTING, "( ++)(.*)", read_heading, 0},
    {DETAILS, " +(at .*)", read_frame, 0},
    {DETAILS, "    (.*)", read_message, 0},
    {0},
};

const struct dialect jest_dialect = {{.name = "jest"}, rules, 0, NULL};
