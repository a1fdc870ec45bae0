/* JUnit XML: a suite with a test case for each node, and one for each check that named its tests. */
#include "runner/report/report.h"

#include "runner/report/explain.h"
#include "runner/report/worth.h"
#include "spec/text/text.h"

#include <string.h>

/* CI servers parse these files with limits of their own. */
enum { OUTPUT_HALF = 32 << 10 };

/* XML 1.0 has no way to write most control characters, or U+FFFE and U+FFFF. */
static void append_xml(GString *out, const char *text) {
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    for (char *p = printable->str; (p = strstr(p, "\xef\xbf")); p += 3)
        if ((p[2] & 0xfe) == 0xbe)
            p[2] = '\xbd';
    g_autofree char *escaped = g_markup_escape_text(printable->str, (gssize)printable->len);
    g_string_append(out, escaped);
}

static void append_attribute(GString *out, const char *name, const char *value) {
    g_string_append_printf(out, " %s=\"", name);
    append_xml(out, value);
    g_string_append_c(out, '"');
}

static void append_time(GString *out, gint64 duration) {
    gint64 milliseconds = MAX(duration, 0) / G_TIME_SPAN_MILLISECOND;
    g_string_append_printf(out, " time=\"%ld.%03ld\"", milliseconds / 1000, milliseconds % 1000);
}

static void append_output(GString *out, const char *element, const char *text) {
    if (!text || !*text)
        return;
    g_autofree char *excerpt = text_excerpt(text, strlen(text), OUTPUT_HALF, OUTPUT_HALF);
    g_string_append_printf(out, "      <%s>", element);
    append_xml(out, excerpt);
    g_string_append_printf(out, "</%s>\n", element);
}

enum result { PASSED, FAILURE, ERROR, SKIPPED, RESULTS };
static const char *const elements[] = {[FAILURE] = "failure", [ERROR] = "error", [SKIPPED] = "skipped"};

/* Unfinished nodes are errors unless a failure explains them, so that a cancelled run never looks green. */
static enum result result_of(const struct node_state *node, bool any_failed) {
    if (node->status == STATUS_PASSED || node->status == STATUS_FAILED)
        return node->status == STATUS_PASSED ? PASSED : FAILURE;
    return node->status == STATUS_SKIPPED || any_failed ? SKIPPED : ERROR;
}

static void append_case(GString *out, const struct run_state *state, const struct node_state *node,
                        enum result result) {
    g_string_append(out, "    <testcase");
    append_attribute(out, "name", node->id);
    append_attribute(out, "classname", state->name);
    append_time(out, node->duration);
    g_string_append(out, ">\n");
    if (result != PASSED) {
        g_autofree char *message =
            node->status == STATUS_SKIPPED ? explain_skip(node) : problem_message(node->problem);
        g_autoptr(GString) detail = g_string_new(NULL);
        if (result == FAILURE) {
            g_string_printf(detail, "%s\n", message);
            explain_failure(state, node, detail);
        }
        g_string_append_printf(out, "      <%s", elements[result]);
        append_attribute(out, "message",
                         *message                         ? message
                         : node->status == STATUS_WAITING ? "waits for approval"
                                                          : "did not finish");
        if (result != SKIPPED)
            append_attribute(out, "type", error_names[node->problem.code ?: ERROR_ABORTED]);
        append_xml(g_string_append_c(out, '>'), detail->str);
        g_string_append_printf(out, "</%s>\n", elements[result]);
    }
    g_autofree char *output = state_output(state, node->attempt);
    append_output(out, "system-out", output);
    append_output(out, "system-err", node->attempt ? node->attempt->errors : NULL);
    g_string_append(out, "    </testcase>\n");
}

static bool has_status(const json_t *test, enum status status) {
    return g_strcmp0(json_text(test, "status"), status_names[status]) == 0;
}

/* A failure that did not fail its node is none here, so that the counts agree with the verdict. */
static enum result result_of_test(const struct node_state *node, const struct check_result *check,
                                  const json_t *test) {
    if (has_status(test, STATUS_FAILED) && check->clause && node->status == STATUS_FAILED)
        return FAILURE;
    return has_status(test, STATUS_PASSED) ? PASSED : SKIPPED;
}

static void append_test(GString *out, const char *suite, const json_t *test, enum result result) {
    g_string_append(out, "    <testcase");
    append_attribute(out, "name", json_text(test, "name") ?: "");
    append_attribute(out, "classname", suite);
    if (json_text(test, "file"))
        append_attribute(out, "file", json_text(test, "file"));
    if (json_count(test, "line"))
        g_string_append_printf(out, " line=\"%ld\"", json_count(test, "line"));
    if (result == PASSED) {
        g_string_append(out, "/>\n");
        return;
    }
    g_string_append_printf(out, "><%s", elements[result]);
    if (has_status(test, STATUS_FAILED))
        append_attribute(out, "message",
                         result == FAILURE ? json_text(test, "message") ?: "failed"
                                           : "it failed, but that did not fail its node");
    g_string_append(out, "/></testcase>\n");
}

static const json_t *cases_of(const struct check_result *check) {
    return json_object_get(check->tests, "cases");
}

static void count_tests(int *counts, const struct node_state *node, const struct check_result *check) {
    for (size_t i = 0; i < json_array_size(cases_of(check)); i++)
        counts[result_of_test(node, check, json_array_get(cases_of(check), i))]++;
}

/* Leaves the tag open. */
static void append_totals(GString *out, const char *opening, const char *name, const int *counts) {
    append_attribute(g_string_append(out, opening), "name", name);
    g_string_append_printf(out, " tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\"",
                           counts[PASSED] + counts[FAILURE] + counts[ERROR] + counts[SKIPPED],
                           counts[FAILURE], counts[ERROR], counts[SKIPPED]);
}

static void append_suite(GString *out, const struct node_state *node, const struct check_result *check) {
    if (!json_array_size(cases_of(check)))
        return;
    int counts[RESULTS] = {0};
    count_tests(counts, node, check);
    g_autofree char *name = g_strdup_printf("%s: %s", node->id, check->name);
    append_totals(out, "  <testsuite", name, counts);
    g_string_append(out, ">\n");
    for (size_t i = 0; i < json_array_size(cases_of(check)); i++) {
        const json_t *test = json_array_get(cases_of(check), i);
        append_test(out, name, test, result_of_test(node, check, test));
    }
    g_string_append(out, "  </testsuite>\n");
}

void report_junit(const struct run_state *state, FILE *out) {
    bool any_failed = state->status == STATUS_FAILED && count_nodes(state, STATUS_FAILED) > 0;
    int of_nodes[RESULTS] = {0}, of_all[RESULTS] = {0};
    g_autoptr(GPtrArray) nodes = shown_nodes(state);
    for (guint i = 0; i < nodes->len; i++) {
        enum result result = result_of(nodes->pdata[i], any_failed);
        of_nodes[result]++;
        of_all[result]++;
        for (const struct check_result *check = worth_checks(nodes->pdata[i]); check; check = check->next)
            count_tests(of_all, nodes->pdata[i], check);
    }
    g_autoptr(GString) text = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    append_totals(text, "<testsuites", state->name, of_all);
    append_time(text, state->duration);
    append_totals(text, ">\n  <testsuite", state->name, of_nodes);
    append_time(text, state->duration);
    g_string_append(text, ">\n");
    for (guint i = 0; i < nodes->len; i++) {
        append_case(text, state, nodes->pdata[i], result_of(nodes->pdata[i], any_failed));
        report_flush(text, out);
    }
    g_string_append(text, "  </testsuite>\n");
    for (guint i = 0; i < nodes->len; i++) {
        for (const struct check_result *check = worth_checks(nodes->pdata[i]); check; check = check->next)
            append_suite(text, nodes->pdata[i], check);
        report_flush(text, out);
    }
    report_flush(g_string_append(text, "</testsuites>\n"), out);
}
