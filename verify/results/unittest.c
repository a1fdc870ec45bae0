/* Python's unittest. Its subtests count as the test that has them, as they do in "Ran 3 tests". */
#include "verify/results/reader.h"

#include <string.h>

enum {
    LISTING = FIRST_MODE,
    RULED = FIRST_MODE << 1, /* after the rule that may start a failure */
    FAILURE = FIRST_MODE << 2,
    RAN = FIRST_MODE << 3,
};

struct run {
    gint64 ran;
    gint64 uncounted; /* failures of fixtures, which are not among those that ran */
    bool has_failures, in_traceback;
};
#define RUN READER_STATE(reader, struct run)

#define TEST_ID "(\\w++) \\(([\\w.]++)\\)"
#define VERDICT "(ok|skipped ['\"].*|expected failure|FAIL|ERROR|unexpected success)$"
#define NOT_LOADED "unittest.loader._FailedTest"

/* Since Python 3.11 the part in brackets ends in the method. */
static char *name_of(const char *method, const char *owner) {
    g_autofree char *ending = g_strconcat(".", method, NULL);
    return g_strconcat(owner, g_str_has_suffix(owner, ending) ? "" : ending, NULL);
}

static struct entry *add(struct reader *reader, const char *name, enum test_status status) {
    struct entry *entry = reader_merge(reader, name, status);
    const char *dot = strrchr(name, '.');
    if (dot && !entry->suite)
        entry->suite = g_strndup(name, (gsize)(dot - name));
    return entry;
}

static void read_verdict(struct reader *reader, char **groups) {
    const char *verdict = groups[1];
    if (reader->title && g_str_equal(verdict, "ok"))
        add(reader, reader->title, TEST_PASSED);
    else if (reader->title && (*verdict == 's' || *verdict == 'e'))
        add(reader, reader->title, TEST_SKIPPED);
    reader_set(&reader->title, NULL);
}

static void read_start(struct reader *reader, char **groups) {
    g_autofree char *name = name_of(groups[1], groups[2]);
    reader_set(&reader->title, name);
    reader->has_begun |= *groups[3] && g_str_has_prefix(groups[1], "test") && strchr(groups[2], '.');
    if (*groups[4])
        read_verdict(reader, groups + 3);
}

static void read_failure(struct reader *reader, char **groups) {
    bool not_loaded = g_str_has_prefix(groups[2], NOT_LOADED);
    bool is_fixture = regex_constant_matches("^(?:setUp|tearDown)(?:Class|Module)$", groups[1]);
    g_autofree char *name = not_loaded ? g_strdup(groups[1]) : name_of(groups[1], groups[2]);
    RUN->uncounted += is_fixture && !reader_find(reader, name);
    add(reader, name, TEST_FAILED)->is_load_error = not_loaded || is_fixture;
    reader->has_begun = RUN->has_failures = true;
    RUN->in_traceback = false;
}

static void read_traceback_frame(struct reader *reader, char **groups) {
    RUN->in_traceback = true;
    if (reader->current && !reader->current->message)
        entry_locate(reader->current, groups[1], groups[2], INNERMOST_LAST);
}

static void read_exception(struct reader *reader, char **groups) {
    if (RUN->in_traceback)
        read_message(reader, groups);
}

static void read_no_failure(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->mode = RUN->has_failures ? FAILURE : reader->entries->len || reader->has_begun ? LISTING : IDLE;
}

static void read_ran(struct reader *reader, char **groups) {
    RUN->ran = reader_number(groups[1]);
}

static gint64 total(const char *totals, const char *label) {
    const char *found = strstr(totals, label);
    return found ? reader_number(found + strlen(label)) : 0;
}

static void read_totals(struct reader *reader, char **groups) {
    if (RUN->has_failures && !g_str_equal(groups[1], "FAILED")) {
        reader->mode = FAILURE; /* a failure quoted it */
        return;
    }
    const char *totals = groups[2];
    gint64 failed = 0, skipped = total(totals, "skipped=") + total(totals, "expected failures=");
    for (guint i = 0; i < reader->entries->len; i++)
        failed += ((struct entry *)reader->entries->pdata[i])->status == TEST_FAILED;
    failed = failed ?: total(totals, "(failures=") + total(totals, "errors=") + total(totals, "successes=");
    reader_set_counts(reader, RUN->ran + RUN->uncounted - failed - skipped, failed, skipped);
    reader_finish(reader, NULL);
}

static const struct rule rules[] = {
    {ANY_MODE, "={70}$", NULL, RULED},
    {ANY_MODE, "Ran (\\d+) tests? in \\d+\\.\\d+s$", read_ran, RAN},
    {RAN, "(OK|FAILED|NO TESTS RAN)( \\([a-z =,\\d]+\\))?$", read_totals, 0},
    {RULED, "(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\\w.]+) \\(([\\w.]*)\\)", read_failure, FAILURE},
    {RULED, "", read_no_failure, 0},
    {IDLE, "(?=test)" TEST_ID "(?:$|( \\.\\.\\.)(?: " VERDICT ")?)", read_start, LISTING},
    {LISTING, TEST_ID "(?:$|( \\.\\.\\.)(?: " VERDICT ")?)", read_start, 0},
    {LISTING, "(?:\\S.* \\.\\.\\. )?" VERDICT, read_verdict, 0},
    {FAILURE, "  File \"(.+)\", line (\\d+)", read_traceback_frame, 0},
    {FAILURE, "(\\w.*)", read_exception, 0},
    {0},
};

const struct dialect unittest_dialect = {
    {.name = "unittest", .data = "_\\d+(?:_\\w*)?$"}, rules, FAILURE, NULL};
