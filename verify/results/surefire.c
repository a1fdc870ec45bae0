/* Maven's Surefire and Failsafe. Each module is a run, in which only the failures are named. */
#include "verify/results/reader.h"

enum { TESTING = FIRST_MODE, FAILURE = FIRST_MODE << 1, PLUGIN = FIRST_MODE << 2 };

#define LEVEL "(?:\\[(?:INFO|WARNING|WARN|ERROR)\\] +)?"
#define COUNTS "Tests run: (\\d+), Failures: (\\d+), Errors: (\\d+), Skipped: (\\d+)"

static void read_banner(struct reader *reader, char **groups) {
    reader_begin(reader, groups);
    reader->account->is_verbose = true;
}

static void read_failure(struct reader *reader, char **groups) {
    g_autofree char *name = *groups[2] ? g_strconcat(groups[2], ".", groups[1], NULL) : g_strdup(groups[1]);
    /* A test that is tried again, or whose teardown fails too, is listed each time. */
    reader_merge(reader, name, TEST_FAILED);
}

/* A frame has only the file's own name. Its package says which folder that is in. */
static void read_java_frame(struct reader *reader, char **groups) {
    g_autofree char *path = g_strconcat(g_strdelimit(groups[1], ".", '/'), groups[2], NULL);
    entry_locate(reader->current, path, groups[3], INNERMOST_FIRST);
}

static void read_totals(struct reader *reader, char **groups) {
    gint64 failed = reader_number(groups[2]) + reader_number(groups[3]), skipped = reader_number(groups[4]);
    /* With -q there is no banner, and a run that passes prints nothing. */
    reader->account->is_mute_on_success = !reader->account->is_verbose && failed;
    reader_set_counts(reader, reader_number(groups[1]) - failed - skipped, failed, skipped);
    reader_finish(reader, NULL);
}

static const struct rule rules[] = {
    {ANY_MODE, "(?:\\[INFO\\] )? T E S T S$", read_banner, TESTING},
    {IDLE, "\\[INFO\\] --- (?:maven-)?(?:surefire|failsafe)", NULL, PLUGIN},
    {PLUGIN, "\\[INFO\\] (?:Tests are skipped|No tests to run)\\.$", reader_finish, 0},
    {ANY_MODE, LEVEL COUNTS "(?:, Flakes: \\d+)?$", read_totals, 0},
    {ANY_MODE, LEVEL COUNTS ", .*Time elapsed", read_nothing_more, TESTING},
    {TESTING | FAILURE,
     LEVEL "(\\S.*?)(?:\\(([\\w$]+(?:\\.[\\w$]+)+)\\))?(?: --)? +Time elapsed: .* <<< (?:FAILURE|ERROR)!$",
     read_failure, FAILURE},
    {FAILURE,
     "\\tat "
     "(?!(?:org\\.(?:junit|opentest4j|assertj|hamcrest|testng|mockito|apache\\.maven)|junit|java|jdk|sun)\\.)"
     "((?:[\\w$]+\\.)*)[\\w$]+\\.[^.(]+\\((\\w+\\.\\w+):(\\d+)\\)",
     read_java_frame, 0},
    {FAILURE, "(\\w.*)", read_message, 0},
    {0},
};

const struct dialect surefire_dialect = {{.name = "Maven", .is_build_tool = true}, rules, 0, NULL};
