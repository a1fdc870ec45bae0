/* pytest's terminal report. Tracebacks come under short titles, before the summary that has the full names.
 */
#include "verify/results/reader.h"

#include <string.h>

enum {
    PROGRESS = FIRST_MODE,
    TRACEBACK = FIRST_MODE << 1,
    CAPTURED = FIRST_MODE << 2,
    NESTED = FIRST_MODE << 3, /* in the captured output of another session */
    SUMMARY = FIRST_MODE << 4,
    SECTION = FIRST_MODE << 5, /* after a heading that any program might print */
    REPORT = TRACEBACK | CAPTURED,
};

struct session {
    gint64 letters[TEST_STATUSES]; /* in the lines of progress */
    gint64 teardowns, subtests;    /* failures that are counted besides their test */
    gint64 depth;                  /* of sessions inside captured output */
    gint64 xpassed;                /* which -rp does not name */
    guint before_summary;          /* how many entries there were when the summary began */
    bool has_header, has_failures, has_captured;
    bool is_through; /* all tests have run, which is the last that -qq tells */
};
#define SESSION READER_STATE(reader, struct session)

#define HEADER "=+ test session starts =+$"
#define OUTCOME "\\d+ [a-z]+(?: [a-z]+)?"
#define KNOWN "\\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|subtests \\w+)"
#define TOTALS                                                                                               \
    "(=+ )?((?:" KNOWN                                                                                       \
    "|no tests ran|(?:no|[\\d/]+) tests? collected(?: \\(\\d+ deselected\\))?)(?:, " OUTCOME                 \
    ")*) in \\d+\\.\\d+(?:s| seconds)(?: \\([^()]+\\))?(?: =+)?$"
#define TITLE "_+ (ERROR (?:collecting|at \\w+ of) |\\[doctest\\] )?(?!_ )(?|([^\\s\\[]+) [\\[(].*|(.+?)) _+$"
#define VERDICT "(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)"
#define NODE_ID "([^\\s:][^:]*?(?:::[^\\s\\[]+(?:\\[.*?\\])?)?)"

static void read_header(struct reader *reader, char **groups) {
    reader_begin(reader, groups);
    SESSION->has_header = true;
}

static void read_progress(struct reader *reader, char **groups) {
    if (SESSION->is_through && !SESSION->has_header)
        reader_restart(reader);
    for (const char *p = groups[1]; *p; p++)
        if (strchr(".XFEsx", *p))
            SESSION->letters[strchr(".X", *p)   ? TEST_PASSED
                             : strchr("FE", *p) ? TEST_FAILED
                                                : TEST_SKIPPED]++;
    SESSION->is_through = g_str_equal(groups[2], "100");
    reader->has_begun |= SESSION->is_through;
}

static struct entry *add(struct reader *reader, const char *name, const char *verdict) {
    enum test_status status = strstr(verdict, "PASS")                                 ? TEST_PASSED
                              : strstr(verdict, "FAILED") || strstr(verdict, "ERROR") ? TEST_FAILED
                                                                                      : TEST_SKIPPED;
    struct entry *entry = reader_merge(reader, name, status);
    const char *inside = strstr(name, "::");
    entry->is_load_error = !inside && g_str_equal(verdict, "ERROR");
    if (inside && !entry->suite)
        entry->suite = g_strndup(name, (gsize)(inside - name));
    return entry;
}

static void read_verbose(struct reader *reader, char **groups) {
    add(reader, groups[1], groups[2]);
}

static void read_listed(struct reader *reader, char **groups) {
    entry_explain(add(reader, groups[2], groups[1]), groups[3]);
}

static void read_listed_subtest(struct reader *reader, char **groups) {
    SESSION->subtests++;
    entry_explain(add(reader, groups[1], "FAILED"), groups[2]);
}

static void read_section(struct reader *reader, char **groups) {
    reader->has_begun = true;
    reader->current = NULL;
    SESSION->has_failures |= *groups[1] != '\0';
}

static void read_title(struct reader *reader, char **groups) {
    SESSION->teardowns += strstr(groups[1], "teardown") != NULL;
    reader_note(reader, groups[2]);
    reader->current->is_load_error = strstr(groups[1], "collecting") != NULL;
}

static void read_first_title(struct reader *reader, char **groups) {
    reader->has_begun = SESSION->has_failures = true;
    read_title(reader, groups);
}

static void read_traceback_frame(struct reader *reader, char **groups) {
    entry_locate(reader->current, groups[1], groups[2], INNERMOST_LAST);
}

static void read_summary(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->has_begun = SESSION->is_through = true;
    SESSION->before_summary = reader->entries->len;
}

static void read_captured(struct reader *reader, G_GNUC_UNUSED char **groups) {
    SESSION->has_captured = true;
}

static void enter_nested(struct reader *reader, G_GNUC_UNUSED char **groups) {
    SESSION->depth++;
}

static void leave_nested(struct reader *reader, char **groups) {
    if (*groups[1] && !--SESSION->depth)
        reader->mode = CAPTURED;
}

static void apply_notes(struct reader *reader) {
    bool has_names = reader->entries->len;
    for (guint i = 0; i < reader->entries->len; i++) {
        struct entry *entry = reader->entries->pdata[i];
        if (entry->status != TEST_FAILED)
            continue;
        const char *inside = strstr(entry->name, "::");
        g_autoptr(GString) title = g_string_new(inside ? inside + 2 : entry->name);
        g_string_replace(title, "::", ".", 0);
        reader_apply_note(reader, title->str, entry);
        entry_locate(entry, entry->file ? NULL : entry->suite ?: entry->name, NULL, INNERMOST_FIRST);
    }
    /* Without a summary, the titles are the only names. */
    g_autoptr(GList) titles = g_list_sort(g_hash_table_get_keys(reader->notes), (GCompareFunc)strcmp);
    for (GList *title = titles; title && !has_names; title = title->next) {
        const struct entry *note = g_queue_peek_head(g_hash_table_lookup(reader->notes, title->data));
        struct entry *entry = reader_add(reader, title->data, TEST_FAILED);
        entry->is_load_error = note->is_load_error;
        reader_apply_note(reader, title->data, entry);
    }
    g_hash_table_remove_all(reader->notes);
    reader->current = NULL;
}

static void finish(struct reader *reader) {
    apply_notes(reader);
    gint64 named = 0;
    bool names_passes = false;
    for (guint i = 0; i < reader->entries->len; i++) {
        const struct entry *entry = reader->entries->pdata[i];
        named += entry->status != TEST_SKIPPED;
        names_passes |= entry->status == TEST_PASSED;
    }
    /* With no tracebacks, an error in a teardown shows only as a name that is counted twice. */
    gint64 unnamed = MAX(reader->counts[TEST_PASSED] + reader->counts[TEST_FAILED] - named, 0);
    gint64 repeats = SESSION->teardowns + SESSION->subtests;
    if (names_passes && reader->counts[TEST_FAILED])
        repeats = MAX(repeats, unnamed - SESSION->xpassed);
    reader->repeats = MIN(repeats, unnamed);
    reader_finish(reader, NULL);
}

static void read_totals(struct reader *reader, char **groups) {
    gint64 passed = reader_tally(groups[2], "passed|xpassed"),
           failed = reader_tally(groups[2], "failed|errors?");
    /* Totals that disagree with the session so far were printed by one of its tests. */
    bool fits = !*groups[1] == !SESSION->has_header && (failed || !SESSION->has_failures) &&
                (!SESSION->has_captured ||
                 passed + failed >= SESSION->letters[TEST_PASSED] + SESSION->letters[TEST_FAILED]);
    if (!fits && (SESSION->has_captured || SESSION->has_header)) {
        if (reader->mode == SUMMARY) {
            reader_keep_first(reader, SESSION->before_summary);
            reader->mode = CAPTURED;
        }
        return;
    }
    SESSION->xpassed = reader_tally(groups[2], "xpassed");
    reader_set_counts(reader, passed, failed, reader_tally(groups[2], "skipped|xfailed"));
    finish(reader);
}

static void read_exit(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->account->unfinished++;
    reader->account->is_seen = true;
}

static void read_bad_conftest(struct reader *reader, char **groups) {
    reader_begin(reader, groups);
    reader_add(reader, groups[1], TEST_FAILED)->is_load_error = true;
    SESSION->is_through = true;
}

static void close_session(struct reader *reader) {
    if (!reader->has_begun)
        return;
    const gint64 *letters = SESSION->letters;
    if (letters[TEST_PASSED] || letters[TEST_FAILED] || letters[TEST_SKIPPED])
        reader_set_counts(reader, letters[TEST_PASSED],
                          MAX(letters[TEST_FAILED], reader_count_load_errors(reader)), letters[TEST_SKIPPED]);
    reader->account->unfinished += SESSION->has_header || !SESSION->is_through;
    finish(reader);
}

static const struct rule rules[] = {
    {CAPTURED | NESTED, HEADER, enter_nested, NESTED},
    {NESTED, TOTALS, leave_nested, 0},
    {NESTED, "", NULL, 0},
    {ANY_MODE, HEADER, read_header, PROGRESS},
    {PROGRESS, ".*?" HEADER, read_header, PROGRESS},
    {ANY_MODE, TOTALS, read_totals, 0},
    {IDLE | PROGRESS | SUMMARY, "(?=.{60})([.FEsxXuy,R-]++) +\\[ *(\\d+)%\\]$", read_progress, PROGRESS},
    {PROGRESS, "(?:\\S+\\.\\w+ )?([.FEsxXuy,R]+)(?: +\\[ *(\\d+)%\\])?$", read_progress, 0},
    {PROGRESS, "\\[gw\\d+\\](?: \\[[ \\d%/]+\\])? " VERDICT " (.+)", read_listed, 0},
    {PROGRESS, "([^\\s:]+::[^\\s\\[]+(?:\\[.*?\\])?)(?: <- \\S+)? " VERDICT "(?: |$)", read_verbose, 0},
    {IDLE | SECTION, "=+ (FAILURES|ERRORS) =+$", NULL, SECTION},
    {SECTION, TITLE, read_first_title, TRACEBACK},
    {SECTION, "(?!=+ short test)", NULL, IDLE},
    {AWAKE, "=+ (?:(FAILURES|ERRORS)|PASSES|XPASSES|XFAILURES|warnings summary) =+$", read_section,
     TRACEBACK},
    {ANY_MODE, "=+ short test summary info =+$", read_summary, SUMMARY},
    {REPORT, TITLE, read_title, TRACEBACK},
    {TRACEBACK, "-- Docs: https://docs\\.pytest\\.org/", NULL, PROGRESS},
    {REPORT, "-+ Captured .* -+$", read_captured, CAPTURED},
    {TRACEBACK, "E? +File \"(.+)\", line (\\d+)", read_traceback_frame, 0},
    {TRACEBACK, "E {3,}+(\\S.*)", read_message, 0},
    {TRACEBACK, "([^\\s:>][^:]*\\.\\w+):(\\d+):(?: in \\S+| \\w+)?$", read_traceback_frame, 0},
    {SUMMARY, VERDICT " (?!\\[)" NODE_ID "(?: - (.*))?$", read_listed, 0},
    {SUMMARY, "SUBFAIL(?:ED)?.*? ([^\\s:]+::[^\\s\\[]+(?:\\[.*?\\])?)(?: - (.*))?$", read_listed_subtest, 0},
    {ANY_MODE, "!+ (?:_pytest\\.outcomes\\.Exit\\b.*|KeyboardInterrupt) !+$", read_exit, 0},
    {IDLE, "ImportError while loading conftest '(.+)'\\.$", read_bad_conftest, TRACEBACK},
    {0},
};

const struct dialect pytest_dialect = {
    {.name = "pytest", .data = "\\[.*|_\\d+(?:_\\w*)?$", .names_on_request = true},
    rules,
    REPORT | NESTED,
    close_session};
