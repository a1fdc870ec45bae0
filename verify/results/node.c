/* node:test's spec reporter. It lists the failures again after its totals, with their stacks. */
#include "verify/results/reader.h"

#include <string.h>

enum { LISTING = FIRST_MODE, ENDED = FIRST_MODE << 1, FAILURES = FIRST_MODE << 2, INDENT = 2 };

struct run {
    guint next_failure; /* where to look for the entry that is listed again */
    bool has_ended, saw_assertion, child_failed;
};
#define RUN READER_STATE(reader, struct run)

#define TIMING " \\(\\d+\\.\\d+ms\\)"

void node_read_total(struct reader *reader, char **groups) {
    enum test_status status = g_str_equal(groups[1], "pass") ? TEST_PASSED
                              : g_str_equal(groups[1], "fail") || g_str_equal(groups[1], "cancelled")
                                  ? TEST_FAILED
                                  : TEST_SKIPPED;
    reader->has_counts = true;
    reader->counts[status] += reader_number(groups[2]);
}

void node_classify(struct entry *entry, bool saw_assertion) {
    if (entry->is_whole || !entry_names_script(entry->name))
        return;
    entry->is_whole = true;
    /* A script of bare assertions is a test, though it never calls test(). */
    entry->is_load_error = entry->status == TEST_FAILED && !saw_assertion;
}

static void close_run(struct reader *reader) {
    if (RUN->has_ended)
        reader_finish(reader, NULL);
}

static void read_heading(struct reader *reader, char **groups) {
    if (RUN->has_ended)
        reader_restart(reader);
    reader_set_heading(reader, strlen(groups[1]) / INDENT, groups[2]);
}

static void read_result(struct reader *reader, char **groups) {
    if (RUN->has_ended)
        reader_restart(reader);
    size_t depth = strlen(groups[1]) / INDENT;
    enum test_status status = *groups[4] || g_str_equal(groups[2], "﹣") ? TEST_SKIPPED
                              : g_str_equal(groups[2], "✖")              ? TEST_FAILED
                                                                         : TEST_PASSED;
    g_autofree char *name = reader_nested_name(reader, depth, " > ", groups[3]);
    struct entry *entry = reader_add(reader, name, status);
    entry->is_heading = depth < MAX_DEPTH && reader->headings[depth] &&
                        (status == TEST_PASSED || (status == TEST_FAILED && RUN->child_failed));
    node_classify(entry, RUN->saw_assertion);
    RUN->saw_assertion = false;
    RUN->child_failed = depth && (RUN->child_failed || status == TEST_FAILED);
    reader_set_heading(reader, depth, NULL);
}

static void read_assertion(struct reader *reader, G_GNUC_UNUSED char **groups) {
    RUN->saw_assertion = true;
}

static void read_end(struct reader *reader, G_GNUC_UNUSED char **groups) {
    RUN->has_ended = reader->has_begun = reader->has_counts;
}

static void read_test_place(struct reader *reader, char **groups) {
    reader_set(&reader->title, groups[1]);
    reader->current = NULL;
}

/* They come in the order of the listing, under their own titles only. */
static void read_failure(struct reader *reader, char **groups) {
    reader->current = NULL;
    while (!*groups[2] && !reader->current && RUN->next_failure < reader->entries->len) {
        struct entry *entry = reader->entries->pdata[RUN->next_failure++];
        if (entry->status == TEST_FAILED && g_str_has_suffix(entry->name, groups[1]))
            reader->current = entry;
    }
    if (reader->current && reader->current->is_whole && reader->title)
        entry_locate_in(reader->current, reader->title);
}

static const struct rule rules[] = {
    {ENDED, "✖ failing tests:$", NULL, FAILURES},
    {FAILURES, "test at (.+)", read_test_place, 0},
    {FAILURES, "[✖⚠] (.*?)" TIMING "( # .*)?$", read_failure, 0},
    {FAILURES, " +(at .*)", read_frame, 0},
    {FAILURES, " +(.*)", read_message, 0},
    {ANY_MODE, "( *+)▶ (.*?)(?:" TIMING ")?$", read_heading, LISTING},
    {ANY_MODE, "( *+)(✔|✖|﹣|⚠) (.*?)(?:" TIMING "|(?= # ))( # .*)?$", read_result, LISTING},
    {IDLE | LISTING, "AssertionError \\[ERR_ASSERTION\\]", read_assertion, LISTING},
    {IDLE | LISTING, "ℹ " NODE_TOTAL, node_read_total, LISTING},
    {LISTING, "ℹ duration_ms [\\d.]+$", read_end, ENDED},
    {0},
};

const struct dialect node_dialect = {{.name = "node:test"}, rules, 0, close_run};
