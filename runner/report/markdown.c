/* A run as GitHub-flavoured Markdown, for a pull request or a step summary: root causes first. All that a
 * plan, a command or an agent wrote stands in code, where it can be no link, image or mention. */
#include "runner/report/report.h"

#include "attribution/root_cause.h"
#include "runner/report/explain.h"
#include "runner/report/studies.h"
#include "runner/report/worth.h"
#include "spec/event/trials.h"
#include "spec/text/text.h"

#include <string.h>

/* A comment on GitHub holds 65,536 characters. */
enum {
    ROOM_FOR_FAILURES = 35 * 1000,
    ROOM_FOR_CAVEATS = 42 * 1000,
    ROOM = 55 * 1000,
    MAX_BLOCK_HALF_SIZE = 3000,
    MAX_NAME_SIZE = 200
};

static void append_code(GString *out, const char *text) {
    g_autofree char *line = text_one_line(text, MAX_NAME_SIZE);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, line);
    g_string_append(out, "<code>");
    for (const char *p = printable->str; *p; p++)
        if (g_ascii_ispunct(*p) && !strchr("-./,", *p))
            g_string_append_printf(out, "&#%d;", *p);
        else
            g_string_append_c(out, *p);
    g_string_append(out, "</code>");
}

static void append_block(GString *out, const GString *text) {
    g_autofree char *excerpt = text_excerpt(text->str, text->len, MAX_BLOCK_HALF_SIZE, MAX_BLOCK_HALF_SIZE);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, excerpt);
    text_append_fenced(g_string_append_c(out, '\n'), printable->str);
}

static void append_heading(GString *out, const struct run_state *state) {
    g_string_append(out, state->status == STATUS_PASSED    ? "## ✅ "
                         : state->status == STATUS_SKIPPED ? "## ➖ "
                         : state->status == STATUS_WAITING ? "## ⏳ "
                                                           : "## ❌ ");
    append_code(out, state->name);
    g_string_append_printf(out, " %s in %s\n\n", status_names[state->status],
                           duration_format(state->duration).text);
    for (enum status status = STATUS_PENDING, shown = 0; status < STATUSES; status++)
        if (count_nodes(state, status))
            g_string_append_printf(out, "%s%d %s", shown++ ? ", " : "", count_nodes(state, status),
                                   status_names[status]);
    const struct usage *usage = &state->usage;
    if (usage->input_tokens || usage->output_tokens)
        g_string_append_printf(out, "; %ld tokens", usage->input_tokens + usage->output_tokens);
    if (usage->cost > 0)
        g_string_append_printf(out, "; cost %s%.4f", usage->unpriced ? "at least " : "", usage->cost);
    if (state->reason)
        append_code(g_string_append(out, "; "), state->reason);
    g_string_append(out, ".\n");
}

static void append_failure(GString *out, const struct run_state *state, const struct node_state *node) {
    g_autofree char *message = problem_message(node->problem);
    g_autoptr(GString) detail = g_string_new(message);
    explain_failure(state, node, g_string_append_c(detail, '\n'));
    append_code(g_string_append(out, "\n### "), node->id);
    g_string_append_printf(out, ": %s%s\n", error_names[node->problem.code],
                           node->allow_failure ? " (allowed)" : "");
    append_block(out, detail);
}

static void append_failures(GString *out, const struct run_state *state, const GPtrArray *nodes) {
    g_autoptr(GPtrArray) roots = root_causes(state, true);
    for (guint i = 0; i < roots->len && out->len < ROOM_FOR_FAILURES / 10; i++)
        append_code(g_string_append(out, i ? ", " : "\n**Root causes:** "),
                    ((const struct node_state *)roots->pdata[i])->id);
    g_string_append(out, roots->len ? "\n" : "");
    int unshown = 0;
    for (int allowed = 0; allowed <= 1; allowed++) {
        for (guint i = 0; i < nodes->len; i++) {
            const struct node_state *node = nodes->pdata[i];
            if (node->status != STATUS_FAILED || node->allow_failure != allowed)
                continue;
            if (out->len < ROOM_FOR_FAILURES)
                append_failure(out, state, node);
            else
                unshown++;
        }
    }
    if (unshown)
        g_string_append_printf(out, "\nAnd %d more failure%s.\n", unshown, plural(unshown));
}

static void append_caveats(GString *out, const GPtrArray *nodes) {
    int count = 0, unshown = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const struct node_state *node = nodes->pdata[i];
        if (!worth_is_limited(node))
            continue;
        g_string_append(out, count++ ? "" : "\n### Passed, with a caveat\n");
        if (out->len >= ROOM_FOR_CAVEATS) {
            unshown++;
            continue;
        }
        append_code(g_string_append_c(out, '\n'), node->id);
        g_autoptr(GString) detail = g_string_new(NULL);
        worth_describe(node, detail);
        append_block(g_string_append(out, ":\n"), detail);
    }
    if (unshown)
        g_string_append_printf(out, "\nAnd %d more.\n", unshown);
}

static void append_row(GString *out, const struct node_state *node) {
    const struct change *change = node->attempt ? node->attempt->change : NULL;
    append_code(g_string_append(out, "| "), node->id);
    if (node->is_tally) {
        struct tally tally = tally_of(node);
        g_string_append_printf(out, " | %s: %ld of %ld trials passed | | | |\n", status_names[node->status],
                               tally.passed, tally.count);
        return;
    }
    g_autofree char *tests = worth_count_tests(node);
    g_string_append_printf(
        out, " | %s%s%s%s%s%s | %ld | %s | ", status_names[node->status], was_cached(node) ? ", cached" : "",
        node->is_agent && !node->has_checks ? ", unverified" : "", worth_is_flaky(node) ? ", flaky" : "",
        tests ? ": " : "", tests ?: "", count_attempts(node), duration_format(node->duration).text);
    if (change && change->edits.count)
        g_string_append_printf(out, "%zu file%s, %s", change->edits.count,
                               plural((gint64)change->edits.count), explain_change_status(node));
    g_string_append(out, " |\n");
}

void report_markdown(const struct run_state *state, FILE *out) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) studies = g_string_new(NULL);
    g_autoptr(GPtrArray) nodes = shown_nodes(state);
    append_heading(text, state);
    append_failures(text, state, nodes);
    append_caveats(text, nodes);
    studies_describe(studies, state);
    if (studies->len)
        append_block(g_string_append(text, "\n### Trials\n"), studies);
    g_string_append(text, "\n<details><summary>All nodes</summary>\n\n| Node | Status | Attempts | Time | "
                          "Changes |\n|---|---|---|---|---|\n");
    guint rows = 0;
    for (; rows < nodes->len && text->len < ROOM; rows++)
        append_row(text, nodes->pdata[rows]);
    if (rows < nodes->len)
        g_string_append_printf(text, "\nAnd %u more.\n", nodes->len - rows);
    append_code(g_string_append(text, "\n</details>\n\nRun "), state->id);
    report_flush(g_string_append_c(text, '\n'), out);
}
