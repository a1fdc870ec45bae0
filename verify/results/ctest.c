/* CTest. What its tests print is quoted, so a test program counts as one test whatever is inside it. */
#include "verify/results/reader.h"

enum { STARTED = FIRST_MODE, LISTING = FIRST_MODE << 1, FAILURE = FIRST_MODE << 2 };

static void read_project(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader_restart(reader);
}

static void read_start(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->has_begun = true;
}

static void read_result(struct reader *reader, char **groups) {
    /* With --repeat, the last try counts. */
    struct entry *entry = reader_merge(reader, groups[1], TEST_PASSED);
    entry->status = *groups[2] ? TEST_PASSED : *groups[3] ? TEST_SKIPPED : TEST_FAILED;
    reader->has_begun = true;
    if (entry->status == TEST_FAILED && !g_str_equal(groups[4], "Failed"))
        entry_explain(entry, groups[4]);
}

static void read_output_place(struct reader *reader, char **groups) {
    read_place(reader, groups);
    entry_explain(reader->current, groups[3]);
    reader->mode = *groups[3] ? LISTING : FAILURE; /* GoogleTest gives the message on the next line */
}

static const struct rule rules[] = {
    {IDLE | STARTED, "Test project \\S", read_project, STARTED},
    {STARTED, "No tests were found!!!$", reader_finish, 0},
    {STARTED, " +Start +\\d+: ", read_start, LISTING},
    {ANY_MODE,
     " *+(?:\\d++/\\d+ +)?Test +#\\d+: (.+?) \\.*+ *(?:(Passed)|\\*\\*\\*(?:(Skipped|Not Run "
     "\\(Disabled\\))|(.+?))) +[\\d.]+ sec$",
     read_result, LISTING},
    {LISTING | FAILURE, "\\d+% tests passed(?:, \\d+ tests? failed)? out of \\d+$|No tests were found!!!$",
     reader_finish, 0},
    {LISTING, "(?!\\d+: )(?:\\S+: )?([^\\s:]+\\.\\w+):(\\d+): (?:Failure$|(.*(?i:assert|fail|error).*))",
     read_output_place, 0},
    {FAILURE, "(.*)", read_message, LISTING},
    {0},
};

const struct dialect ctest_dialect = {{.name = "ctest", .data = "/[^.]*$"}, rules, LISTING | FAILURE, NULL};
