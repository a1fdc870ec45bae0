/* go test. Each package is a run, and is named only in its last line. */
#include "verify/results/reader.h"

#include <string.h>

enum { TESTING = FIRST_MODE, BUILDING = FIRST_MODE << 1 };

struct package {
    bool is_verbose;
    bool has_verdict; /* a test program that is run by itself prints no more than that */
};
#define PACKAGE READER_STATE(reader, struct package)

#define RESULT "--- (PASS|FAIL|SKIP): (\\S+) \\(\\d+\\.\\d+s\\)$"

static void read_start(struct reader *reader, char **groups) {
    reader->has_begun = reader->account->is_verbose = PACKAGE->is_verbose = true;
    PACKAGE->has_verdict = false;
    reader_add(reader, groups[1], TEST_FAILED)->is_open = true;
}

static void read_switch(struct reader *reader, char **groups) {
    reader_find(reader, groups[1]);
}

static void read_result(struct reader *reader, char **groups) {
    enum test_status status = *groups[2] == 'P'   ? TEST_PASSED
                              : *groups[2] == 'F' ? TEST_FAILED
                                                  : TEST_SKIPPED;
    struct entry *entry = reader_find(reader, groups[3]);
    if (entry && entry->is_open) {
        entry->status = status;
        entry->is_open = false;
    } else if (!PACKAGE->is_verbose && (!*groups[1] || strchr(groups[3], '/'))) {
        reader_add(reader, groups[3], status);
        reader->has_begun = reader->account->is_terse = true;
    }
}

/* What a test logged last is the likeliest to be why it failed. */
static void read_log(struct reader *reader, char **groups) {
    struct entry *entry = reader->current;
    if (!entry)
        return;
    entry_locate(entry, groups[1], groups[2], INNERMOST_LAST);
    g_clear_pointer(&entry->message, g_free);
    entry_explain(entry, groups[3]);
}

static void read_build_start(struct reader *reader, char **groups) {
    reader_note(reader, groups[1]);
}

static void read_build_error(struct reader *reader, char **groups) {
    read_place(reader, groups);
    entry_explain(reader->current, groups[3]);
}

static void read_no_build(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->current = NULL;
    reader->mode = reader->has_begun ? TESTING : IDLE;
}

static void read_verdict(struct reader *reader, G_GNUC_UNUSED char **groups) {
    PACKAGE->has_verdict = true;
}

static void read_package(struct reader *reader, char **groups) {
    bool failed = *groups[1] == 'F', has_failure = false, is_cut_off = false;
    for (guint i = reader->entries->len; i--;) {
        struct entry *entry = reader->entries->pdata[i];
        reader_set(&entry->suite, groups[2]);
        is_cut_off |= entry->is_open && !failed;
        entry->is_open &= !failed;
        has_failure |= entry->status == TEST_FAILED;
    }
    reader->account->unfinished += is_cut_off;
    reader_set(&reader->suite, groups[2]);
    if (failed && !has_failure) {
        struct entry *entry = reader_add(reader, groups[2], TEST_FAILED);
        entry->is_load_error = entry->is_whole = true;
        reader_apply_note(reader, groups[2], entry);
    } else if (*groups[1] == 'o' && !reader->entries->len && !strstr(groups[3], "[no tests to run]")) {
        reader_add(reader, groups[2], TEST_PASSED)->is_whole = true;
        reader->account->is_terse = true;
    }
    reader_finish(reader, NULL);
}

static void replay(struct reader *reader, const json_t *pieces) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(pieces); i++)
        g_string_append(text, json_string_value(json_array_get(pieces, i)));
    for (const char *line = text->str; *line;) {
        size_t size = strcspn(line, "\n");
        if (*line != '{')
            reader_feed(reader, (struct subject){line, size, false});
        line += size + (line[size] != '\0');
    }
}

/* With -json the packages' lines are mixed, so each one's are kept until it ends. */
static void read_event(struct reader *reader, char **groups) {
    g_autoptr(json_t) event = json_parse(groups[0], strlen(groups[0]), NULL);
    const char *package = json_text(event, "Package") ?: "", *action = json_text(event, "Action") ?: "";
    json_t *pieces = json_object_get(reader->backlog, package);
    if (json_text(event, "Output")) {
        if (!pieces)
            json_object_set_new(reader->backlog, package, pieces = json_array());
        json_array_append(pieces, json_object_get(event, "Output"));
    } else if (!json_text(event, "Test") &&
               regex_constant_matches("^(?:pass|(?:build-)?fail|skip)$", action)) {
        reader->account->is_verbose |= *package != '\0';
        replay(reader, pieces);
        json_object_del(reader->backlog, package);
    }
}

static void close_package(struct reader *reader) {
    const char *package;
    json_t *pieces;
    json_object_foreach(reader->backlog, package, pieces) replay(reader, pieces);
    if (PACKAGE->has_verdict && reader->has_begun)
        reader_finish(reader, NULL);
}

static const struct rule rules[] = {
    {ANY_MODE, "=== RUN   (\\S+)$", read_start, TESTING},
    {TESTING, "=== (?:CONT|NAME) +(\\S+)$", read_switch, 0},
    {ANY_MODE, "()" RESULT, read_result, TESTING},
    {TESTING, "(?:( +)|\\S.*?)" RESULT, read_result, 0},
    {ANY_MODE, "(ok  |FAIL|\\?   )\\t(\\S+)((?:\\t(?:\\d+\\.\\d+s|\\(cached\\))|[ \\t]\\[[a-z ]+\\]).*)",
     read_package, 0},
    {TESTING, "(?:PASS|FAIL)$", read_verdict, 0},
    {ANY_MODE,
     "\\{\"(?:Time\":\"[^\"]*\",\"Action\":\"[a-z]+\",\"Package|ImportPath\":\"[^\"]*\",\"Action)\":.*",
     read_event, 0},
    {ANY_MODE, "# ([\\w./~-]+?)(?:_test)?(?: \\[\\S+\\])?$", read_build_start, BUILDING},
    {BUILDING, "(\\S+\\.go):(\\d+):(?:\\d+:)? (.*)", read_build_error, 0},
    {BUILDING, "", read_no_build, 0},
    {TESTING, " +(\\S+\\.go):(\\d+):(.*)", read_log, 0},
    {TESTING, "(panic: .*?)(?: \\[recovered.*)?$", read_message, 0},
    {TESTING, " +\\tError: +\\t(.*)", read_message, 0},
    {TESTING, "\\t(\\S+\\.go):(\\d+)", read_place, 0},
    {0},
};

const struct dialect go_dialect = {{.name = "go test", .data = "/.*"}, rules, 0, close_package};
