/* The Test Anything Protocol, which is also what node:test prints up to Node.js 22. */
#include "verify/results/reader.h"

#include <string.h>

enum { STREAM = FIRST_MODE, YAML = FIRST_MODE << 1, INDENT = 4 };
enum block { OTHER_BLOCK, MESSAGE_BLOCK, STACK_BLOCK };

struct stream {
    gint64 planned, points;
    size_t depth;       /* of the last point */
    size_t yaml_indent; /* of the diagnostics that are being read */
    enum block block;
    bool has_plan, is_node, saw_assertion, child_failed, has_stack;
};
#define STATE READER_STATE(reader, struct stream)

static bool is_complete(struct reader *reader) {
    return STATE->has_plan && STATE->points >= STATE->planned && (STATE->points || reader->has_begun);
}

/* Diagnostics may follow the last point, so a stream is finished only by what comes after it. */
static void close_stream(struct reader *reader) {
    if (is_complete(reader))
        reader_finish(reader, NULL);
}

static void read_plan(struct reader *reader, char **groups) {
    if (STATE->has_plan)
        reader_restart(reader);
    STATE->has_plan = true;
    STATE->planned = reader_number(groups[1]);
    reader->has_begun |= STATE->points || (!STATE->planned && *groups[2]);
}

static char *unescaped(const char *text) {
    GString *plain = g_string_new(NULL);
    for (; *text; text++) {
        text += text[0] == '\\' && (text[1] == '#' || text[1] == '\\');
        g_string_append_c(plain, *text);
    }
    return g_string_free(plain, false);
}

static void read_subtest(struct reader *reader, char **groups) {
    g_autofree char *name = unescaped(groups[2]);
    reader_set_heading(reader, strlen(groups[1]) / INDENT, name);
    reader->current = NULL;
}

static void read_point(struct reader *reader, char **groups) {
    size_t depth = strlen(groups[1]) / INDENT;
    if (!depth && is_complete(reader)) {
        if (!g_str_equal(groups[3], "1"))
            return;
        reader_restart(reader);
    }
    STATE->points += !depth;
    reader->has_begun |= STATE->has_plan;
    enum test_status status = *groups[5] ? TEST_SKIPPED : *groups[2] ? TEST_FAILED : TEST_PASSED;
    g_autofree char *title =
        *groups[4] ? unescaped(groups[4]) : g_strdup_printf("test %" G_GINT64_FORMAT, STATE->points);
    g_autofree char *name = reader_nested_name(reader, depth, " > ", title);
    reader_add(reader, name, status)->is_heading =
        depth < STATE->depth && (status == TEST_PASSED || (status == TEST_FAILED && STATE->child_failed));
    STATE->child_failed = depth && (STATE->child_failed || status == TEST_FAILED);
    STATE->depth = depth;
}

static void read_comment(struct reader *reader, char **groups) {
    STATE->saw_assertion |= strstr(groups[1], "AssertionError") != NULL;
    if (!STATE->is_node && reader->current && reader->current->status == TEST_FAILED)
        read_message(reader, groups);
}

static void read_yaml_start(struct reader *reader, char **groups) {
    STATE->yaml_indent = strlen(groups[1]);
    STATE->has_stack = false;
    if (reader->current && (reader->has_begun || STATE->points))
        reader->mode = YAML;
}

static void read_key(struct reader *reader, const char *key, char *value) {
    struct entry *entry = reader->current;
    size_t size = strlen(value);
    if (size > 1 && strchr("'\"", *value) && value[size - 1] == *value)
        value++ [size - 1] = '\0';
    bool is_message = g_str_equal(key, "error") || g_str_equal(key, "message");
    STATE->block = is_message ? MESSAGE_BLOCK : g_str_equal(key, "stack") ? STACK_BLOCK : OTHER_BLOCK;
    if (is_message && !strchr("|>", *value))
        entry_explain(entry, value);
    else if (g_str_equal(key, "location") || g_str_equal(key, "at"))
        entry_locate_in(entry, value);
    else if (g_str_equal(key, "type") && g_str_equal(value, "suite"))
        entry->is_heading |= entry->status == TEST_PASSED;
    else if (g_str_equal(key, "duration_ms") && reader->headings[0]) {
        STATE->is_node = true;
        reader->account->label = node_dialect.runner.name;
        node_classify(entry, STATE->saw_assertion);
        STATE->saw_assertion = false;
    }
}

static void read_stack(struct reader *reader, const char *frame) {
    if (STATE->has_stack || strstr(frame, "node:") || strstr(frame, "node_modules/"))
        return;
    struct entry *entry = reader->current, found = {0};
    entry_locate_in(&found, frame);
    STATE->has_stack = found.file;
    entry_take_place(entry, &found);
}

static void read_yaml(struct reader *reader, char **groups) {
    size_t indent = strlen(groups[1]);
    if (indent < STATE->yaml_indent || (indent == STATE->yaml_indent && g_str_equal(groups[2], "...")))
        reader->mode = STREAM;
    else if (indent == STATE->yaml_indent)
        read_key(reader, groups[3], groups[4]);
    else if (STATE->block == MESSAGE_BLOCK)
        entry_explain(reader->current, groups[2]);
    else if (STATE->block == STACK_BLOCK)
        read_stack(reader, groups[2]);
}

static void read_total(struct reader *reader, char **groups) {
    if (STATE->is_node)
        node_read_total(reader, groups);
}

static void read_bail_out(struct reader *reader, char **groups) {
    if (!reader->has_begun && !STATE->has_plan)
        return;
    entry_explain(reader_add(reader, "Bail out!", TEST_FAILED), groups[1]);
    reader->current->is_load_error = true;
    reader_finish(reader, NULL);
}

#define POINT "(not )?ok(?: (\\d+))?(?: -)?(?: (?!#)(.*?))?(?: +# *((?i)skip|todo).*| # time=.*)?$"

static const struct rule rules[] = {
    {ANY_MODE, "TAP version \\d+$", reader_begin, STREAM},
    {ANY_MODE, "1\\.\\.(\\d+)( *#.*)?$", read_plan, STREAM},
    {IDLE, "(?=(?:not )?ok (?:1\\b|- ))()" POINT, read_point, STREAM},
    {STREAM, "((?: {4})*)(?=not ok|ok )" POINT, read_point, 0},
    {STREAM, "()(?=ok$)" POINT, read_point, 0},
    {YAML, "(?=(?:not )?ok )()" POINT, read_point, STREAM},
    {YAML, "( *+)((?:(\\w+): *)?(.*))", read_yaml, 0},
    {STREAM, "( *)# Subtest: (.*)", read_subtest, 0},
    {STREAM, "( +)---$", read_yaml_start, 0},
    {STREAM, "# " NODE_TOTAL, read_total, 0},
    {STREAM, " *# +(?:Failed test .*)?(?:at|\\(in test file) (\\S+?),? line (\\d+)", read_place, 0},
    {STREAM, " *# (.*)", read_comment, 0},
    {STREAM, "Bail out!(.*)", read_bail_out, 0},
    {0},
};

const struct dialect tap_dialect = {{.name = "TAP"}, rules, YAML, close_stream};
