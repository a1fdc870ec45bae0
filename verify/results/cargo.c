/* cargo test. Each test program is a run. */
#include "verify/results/reader.h"

#include <string.h>

enum {
    ANNOUNCED = FIRST_MODE,
    LISTING = FIRST_MODE << 1,
    DETAILS = FIRST_MODE << 2,
    PANIC = FIRST_MODE << 3
};

struct run {
    bool is_announced, is_running, has_failures;
};
#define RUN READER_STATE(reader, struct run)

/* Any script may print "running 3 tests", so this counts only if there is some other sign of cargo. */
static void close_run(struct reader *reader) {
    reader->account->unfinished += RUN->is_running && !reader->has_begun;
}

static void read_program(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader_restart(reader);
    RUN->is_announced = true;
}

static void read_running(struct reader *reader, G_GNUC_UNUSED char **groups) {
    bool is_announced = RUN->is_announced && !RUN->is_running;
    reader_restart(reader);
    reader->has_begun = is_announced;
    RUN->is_running = true;
}

static void add(struct reader *reader, const char *name, enum test_status status) {
    struct entry *entry = reader_merge(reader, name, status);
    const char *end = strstr(name, " - ") ?: g_strrstr(name, "::");
    if (end && !entry->suite)
        entry->suite = g_strndup(name, (gsize)(end - name));
}

static void read_result(struct reader *reader, char **groups) {
    add(reader, groups[1], *groups[2] == 'o' ? TEST_PASSED : *groups[2] == 'F' ? TEST_FAILED : TEST_SKIPPED);
}

static void read_section(struct reader *reader, char **groups) {
    RUN->has_failures = *groups[1];
    reader->current = NULL;
    if (RUN->has_failures || reader->has_begun)
        reader->mode = DETAILS;
}

static void read_details(struct reader *reader, char **groups) {
    if (RUN->has_failures)
        add(reader, groups[1], TEST_FAILED);
}

static void read_totals(struct reader *reader, char **groups) {
    gint64 failed = reader_number(groups[2]);
    if (RUN->has_failures && !failed)
        return;
    reader_set_counts(reader, reader_number(groups[1]), failed, reader_number(groups[3]));
    reader_finish(reader, NULL);
}

#define TEST_NAME "(.+?)(?: - (?:should panic|compile fail|compile))?"

static const struct rule rules[] = {
    {IDLE | ANNOUNCED | LISTING, " +(?:Running .*/deps/[\\w-]+-[0-9a-f]{16}\\)?|Doc-tests \\S+)$",
     read_program, ANNOUNCED},
    {IDLE | ANNOUNCED | LISTING, "running \\d+ tests?$", read_running, LISTING},
    {ANY_MODE, "test result: (?:ok|FAILED)\\. (\\d+) passed; (\\d+) failed; (\\d+) ignored;", read_totals, 0},
    {LISTING, "test " TEST_NAME " \\.\\.\\. (ok|FAILED|ignored)(?:$|, | <)", read_result, 0},
    {LISTING | DETAILS, "(?:(failures)|successes):$", read_section, 0},
    {LISTING, TEST_NAME " --- (FAILED)$", read_result, 0},
    {DETAILS | PANIC, "---- " TEST_NAME " stdout ----$", read_details, DETAILS},
    {DETAILS, "thread '.*' (?:\\(\\d+\\) )?panicked at (.+):(\\d+):\\d+:$", read_place, PANIC},
    {PANIC, "(.*)", read_message, DETAILS},
    {DETAILS, "((?:Error: |error(?:\\[\\w+\\])?: |note: test did not panic).*)", read_message, 0},
    {DETAILS, " +(?:at|-->) (\\S+\\.rs):(\\d+):\\d+$", read_place, 0},
    {0},
};

/* Macros that make tests from data put them in a module of their own. */
const struct dialect cargo_dialect = {
    {.name = "cargo test", .data = "(?<!\\btests|\\btest)::\\w+$| - .*"}, rules, DETAILS | PANIC, close_run};
