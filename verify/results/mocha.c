/* Mocha. A suite's heading looks like any indented line, so tests are compared by their own titles. */
#include "verify/results/reader.h"

enum {
    LISTING = FIRST_MODE,
    TOTALS = FIRST_MODE << 1,
    TITLE = FIRST_MODE << 2, /* in the lines that name a failure */
    FAILURE = FIRST_MODE << 3,
};

struct run {
    gint64 failures; /* that have been detailed */
    size_t depth;
};
#define RUN READER_STATE(reader, struct run)

static void close_run(struct reader *reader) {
    if (!reader->has_counts)
        return;
    /* Other programs print ticks and dashes too. If there are too many, none can be trusted. */
    gint64 named[TEST_STATUSES] = {0};
    for (guint i = 0; i < reader->entries->len; i++)
        named[((struct entry *)reader->entries->pdata[i])->status]++;
    gsize count;
    g_autofree struct entry **entries = (struct entry **)g_ptr_array_steal(reader->entries, &count);
    for (gsize i = 0; i < count; i++)
        if (named[entries[i]->status] > reader->counts[entries[i]->status])
            entry_free(entries[i]);
        else
            g_ptr_array_add(reader->entries, entries[i]);
    reader_finish(reader, NULL);
}

static void read_result(struct reader *reader, char **groups) {
    if (reader->has_counts)
        reader_restart(reader);
    reader_add(reader, groups[2], *groups[1] ? TEST_PASSED : TEST_SKIPPED);
}

static void read_passing(struct reader *reader, char **groups) {
    if (reader->has_counts)
        reader_restart(reader);
    reader_set_counts(reader, reader_number(groups[1]), 0, 0);
    reader->has_begun = true;
}

static void read_total(struct reader *reader, char **groups) {
    reader->counts[*groups[2] ? TEST_FAILED : TEST_SKIPPED] = reader_number(groups[1]);
}

static void read_title(struct reader *reader, char **groups) {
    if (!*groups[2]) {
        reader_set_heading(reader, RUN->depth++, groups[1]);
        return;
    }
    g_autofree char *name = reader_nested_name(reader, RUN->depth, " ", groups[1]);
    struct entry *entry = reader_add(reader, name, TEST_FAILED);
    entry->alias = g_strdup(groups[1]);
    entry->is_load_error =
        regex_constant_matches("^\"(?:before|after) (?:all|each)\" hook|^Uncaught error outside", groups[1]);
    reader->mode = FAILURE;
}

static void read_failure(struct reader *reader, char **groups) {
    if (reader_number(groups[1]) != RUN->failures + 1 || RUN->failures == reader->counts[TEST_FAILED])
        return;
    RUN->failures++;
    RUN->depth = 0;
    reader->mode = TITLE;
    read_title(reader, groups + 1);
}

static const struct rule rules[] = {
    {ANY_MODE, "  (\\d+) passing \\(\\d+(?:ms|s|m|h)\\)$", read_passing, TOTALS},
    {TOTALS, "  (\\d+) (?:pending|(failing))$", read_total, 0},
    {TOTALS | FAILURE, "  (\\d+)\\) (.*?)(:)?$", read_failure, 0},
    {TITLE, " +(.*?)(:)?$", read_title, 0},
    {IDLE | LISTING | TOTALS, "  ++(?:([✔✓√])|-) (?!.*\\.\\d+ms\\)$)(.*?)(?: \\(\\d+ms\\))?$", read_result,
     LISTING},
    {FAILURE, " +(at .*)", read_frame, 0},
    {FAILURE, " +(.*)", read_message, 0},
    {0},
};

const struct dialect mocha_dialect = {{.name = "mocha"}, rules, 0, close_run};
