/* GoogleTest. */
#include "verify/results/reader.h"

#include <string.h>

enum { LISTING = FIRST_MODE, FAILURE = FIRST_MODE << 1, TOTALS = FIRST_MODE << 2 };

static struct entry *add(struct reader *reader, const char *name, enum test_status status) {
    struct entry *entry = reader_merge(reader, name, status);
    if (!entry->suite)
        entry->suite = g_strndup(name, strcspn(name, "."));
    entry->status = status;
    entry->is_open = false;
    return entry;
}

static void read_start(struct reader *reader, char **groups) {
    add(reader, groups[1], TEST_FAILED)->is_open = true;
}

static void read_result(struct reader *reader, char **groups) {
    add(reader, groups[3], *groups[1] ? TEST_PASSED : *groups[2] ? TEST_FAILED : TEST_SKIPPED);
    reader->current = NULL;
}

/* With --gtest_brief, this is all that tells of the tests that passed. */
static void read_passed(struct reader *reader, char **groups) {
    gint64 named[TEST_STATUSES] = {0};
    for (guint i = 0; i < reader->entries->len; i++)
        named[((struct entry *)reader->entries->pdata[i])->status]++;
    reader_set_counts(reader, reader_number(groups[1]), named[TEST_FAILED], named[TEST_SKIPPED]);
    reader_finish(reader, NULL);
}

static const struct rule rules[] = {
    {ANY_MODE, "\\[={10}\\] Running \\d+ tests? from \\d+ test ", reader_begin, LISTING},
    {ANY_MODE, "\\[={10}\\] \\d+ tests? from \\d+ test \\w+ ran\\.", NULL, TOTALS},
    {TOTALS, "\\[  PASSED  \\] (\\d+) tests?\\.$", read_passed, 0},
    {LISTING | FAILURE, "\\[ RUN      \\] (\\S+)$", read_start, LISTING},
    {LISTING | FAILURE, ".*?\\[(?:( {7}OK )|(  FAILED  )|  SKIPPED | DISABLED )\\] ([^\\s,]+)", read_result,
     LISTING},
    {IDLE, "\\[()(  FAILED  )\\] ([^\\s,]+\\.[^\\s,]+).* \\(\\d+ ms\\)$", read_result, LISTING},
    {LISTING, "(.+):(\\d+): Failure$", read_place, FAILURE},
    {FAILURE, "(.*)", read_message, LISTING},
    {0},
};

const struct dialect gtest_dialect = {{.name = "GoogleTest", .data = "/[^.]*$"}, rules, 0, NULL};
