/* Vitest. Its default reporter lists some tests by titles that differ between versions, so names come only
 * from the verbose reporter and from the failures. */
#include "verify/results/reader.h"

enum { LISTING = FIRST_MODE, FAILURES = FIRST_MODE << 1, TOTALS = FIRST_MODE << 2 };

#define TEST_FILE "(?:\\|[^|]+\\| +)?([^>]+?\\.\\w+)"

static void read_result(struct reader *reader, char **groups) {
    reader_set(&reader->suite, groups[4]);
    reader_add(reader, groups[3], *groups[1] ? TEST_PASSED : *groups[2] ? TEST_FAILED : TEST_SKIPPED);
}

static void read_section(struct reader *reader, char **groups) {
    reader_set(&reader->title, groups[1]);
    reader->current = NULL;
}

static void read_failure(struct reader *reader, char **groups) {
    reader_set(&reader->suite, groups[2]);
    if (!reader_find(reader, groups[1]))
        reader_add(reader, groups[1], TEST_FAILED)->is_load_error =
            !g_strcmp0(reader->title, "Failed Suites");
}

static void read_totals(struct reader *reader, char **groups) {
    reader_set_counts(reader, reader_tally(groups[1], "passed"),
                      reader_tally(groups[1], "failed") + reader_count_load_errors(reader),
                      reader_tally(groups[1], "skipped|todo|expected fail"));
    reader_finish(reader, NULL);
}

static const struct rule rules[] = {
    {IDLE | LISTING, " RUN  v\\d+\\.\\d+\\.\\d+\\S* ", reader_begin, LISTING},
    {LISTING, "No test files found, exiting with code \\d$", reader_finish, 0},
    {ANY_MODE, " Test Files  (?:\\d+ [a-z]+.*\\(\\d+\\)|no tests)$", NULL, TOTALS},
    {TOTALS, " +Tests  (.*)", read_totals, 0},
    {LISTING, " (?:(✓)|(×)|↓|□) (" TEST_FILE " > .*?)(?: \\d+ms)?(?: \\(retry x\\d+\\))?$", read_result, 0},
    {LISTING | FAILURES, "(?:⎯)+ (Failed Suites|Failed Tests|Unhandled Errors)", read_section, FAILURES},
    {FAILURES, " FAIL +(" TEST_FILE "(?: > .*?)?)(?: \\[ .* \\])?$", read_failure, 0},
    {FAILURES, " ❯ (?:\\S+ )?(\\S+):(\\d+):\\d+$", read_place, 0},
    {FAILURES, "(\\w.*)", read_message, 0},
    {0},
};

const struct dialect vitest_dialect = {{.name = "vitest"}, rules, FAILURES, NULL};
