/* JUnit XML: one test case for each node. */
#include "runner/report/report.h"

#include "runner/report/explain.h"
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

/* Unfinished nodes are errors unless a failure explains them, so that a cancelled run never looks green. */
static enum result result_of(const struct node_state *node, bool any_failed) {
    if (node->status == STATUS_PASSED || node->status == STATUS_FAILED)
        return node->status == STATUS_PASSED ? PASSED : FAILURE;
    return node->status == STATUS_SKIPPED || any_failed ? SKIPPED : ERROR;
}

static void append_case(GString *out, const struct run_state *state, const struct node_state *node,
                        enum result result) {
    static const char *const elements[] = {[FAILURE] = "failure", [ERROR] = "error", [SKIPPED] = "skipped"};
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
        append_attribute(out, "message", *message ? message : "did not finish");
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

void report_junit(const struct run_state *state, FILE *out) {
    bool any_failed = state->status == STATUS_FAILED && count_nodes(state, STATUS_FAILED) > 0;
    int counts[RESULTS] = {0};
    g_autoptr(GPtrArray) nodes = shown_nodes(state);
    for (guint i = 0; i < nodes->len; i++)
        counts[result_of(nodes->pdata[i], any_failed)]++;
    g_autoptr(GString) totals = g_string_new(NULL);
    append_attribute(totals, "name", state->name);
    g_string_append_printf(totals, " tests=\"%u\" failures=\"%d\" errors=\"%d\" skipped=\"%d\"", nodes->len,
                           counts[FAILURE], counts[ERROR], counts[SKIPPED]);
    append_time(totals, state->duration);

    g_autoptr(GString) text = g_string_new("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    g_string_append_printf(text, "<testsuites%s>\n  <testsuite%s>\n", totals->str, totals->str);
    for (guint i = 0; i < nodes->len; i++) {
        append_case(text, state, nodes->pdata[i], result_of(nodes->pdata[i], any_failed));
        report_flush(text, out);
    }
    report_flush(g_string_append(text, "  </testsuite>\n</testsuites>\n"), out);
}
