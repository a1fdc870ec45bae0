#include "runner/report/summary.h"

#include "attribution/attribution.h"
#include "attribution/root_cause.h"
#include "runner/report/explain.h"
#include "runner/report/studies.h"
#include "runner/report/style.h"
#include "spec/text/text.h"

#include <string.h>

/* So that the summary fits in a window of 24 rows. */
enum { MAX_FAILURES_NAMED = 10, COLUMNS = 80, ROWS_FOR_CAUSES = 14, QUOTED_LINES = 4, MAX_DETAIL_SIZE = 150 };

/* Indented, and no longer than about two rows. */
static void append_detail(GString *text, const char *title, const char *detail) {
    g_autofree char *line = text_one_line(detail, MAX_DETAIL_SIZE);
    g_string_append_printf(text, "    %s%s\n", title, line);
}

/* The lines around the last that speaks of a failure, or else the very last. */
static void append_last_words(GString *text, const struct run_state *state,
                              const struct attempt_state *attempt, guint most) {
    g_autoptr(GString) evidence = g_string_new(NULL);
    explain_evidence(state, attempt, evidence);
    g_auto(GStrv) lines = g_strsplit(evidence->str, "\n", -1);
    g_autoptr(GPtrArray) quoted = g_ptr_array_new();
    /* Only the first quotation belongs to the node's error. */
    for (char **line = lines; *line && (**line == '|' || !quoted->len); line++)
        if (**line == '|' && (*line)[strspn(*line, "| \t\r")])
            g_ptr_array_add(quoted, *line);
    guint end = quoted->len;
    while (end &&
           !regex_constant_matches("(?i)error|fail|panic|fatal|assert|expected", quoted->pdata[end - 1]))
        end--;
    end = end ? MAX(MIN(end + most / 2, quoted->len), MIN(most, quoted->len)) : quoted->len;
    for (guint i = end - MIN(end, most); i < end; i++)
        append_detail(text, "", quoted->pdata[i]);
}

static void append_failure(GString *text, const struct run_state *state, const struct node_state *node,
                           guint quoted) {
    g_autofree char *message = problem_message(node->problem),
                    *line = text_one_line(message, MAX_DETAIL_SIZE);
    g_string_append_printf(text, "  %s: %s: %s\n", node->id, error_names[node->problem.code], line);
    if (node->attempt)
        append_last_words(text, state, node->attempt, quoted);
    g_autoptr(Attribution) attribution = attribute_node(node);
    const struct mast_mode *mode = attribution->primary ? &mast_modes[attribution->primary->mode] : NULL;
    const char *hint = explain_hint(node) ?: mode ? mode->remedy : NULL;
    if (hint)
        append_detail(text, "hint: ", hint);
}

/* For a node that passed its own checks, and broke another's. */
static void append_harm(GString *text, const struct run_state *state, const struct node_state *culprit,
                        guint quoted) {
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        const struct check_result *check =
            node->status == STATUS_FAILED && node->attempt ? node->attempt->checks : NULL;
        while (check && g_strcmp0(check->broken_by, culprit->id) != 0)
            check = check->next;
        if (!check)
            continue;
        g_autofree char *name = text_one_line(check->name ?: "", MAX_DETAIL_SIZE);
        g_string_append_printf(text, "  %s: its change breaks the check `%s` of %s\n", culprit->id, name,
                               node->id);
        append_last_words(text, state, node->attempt, quoted);
        append_detail(text, "hint: ", "give it that check too, so that it can repair what it breaks");
        return;
    }
}

static int count_rows(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    int rows = 0;
    for (char **line = lines; *line; line++)
        rows += (style_width(*line) + COLUMNS - 1) / COLUMNS;
    return rows;
}

/* Names them, and explains the first and as many more as there is room for. */
static void append_root_causes(GString *text, const struct run_state *state) {
    g_autoptr(GPtrArray) roots = root_causes(state, true);
    if (!roots->len)
        return;
    size_t start = text->len;
    guint named = 0;
    for (; named < MIN(roots->len, MAX_FAILURES_NAMED) && text->len - start < MAX_DETAIL_SIZE; named++)
        g_string_append_printf(text, "%s%s", named ? ", " : "root causes: ",
                               ((const struct node_state *)roots->pdata[named])->id);
    if (named < roots->len)
        g_string_append_printf(text, " and %u more", roots->len - named);
    g_string_append_c(text, '\n');
    for (guint i = 0; i < roots->len; i++) {
        const struct node_state *root = roots->pdata[i];
        size_t before = text->len;
        (root->status == STATUS_FAILED ? append_failure : append_harm)(text, state, root,
                                                                       MAX(QUOTED_LINES / roots->len, 1));
        if (i && count_rows(text->str + start) > ROWS_FOR_CAUSES) {
            g_string_truncate(text, before);
            break;
        }
    }
    g_string_append_c(text, '\n');
}

static void append_changes(GString *text, const struct run_state *state) {
    static const char *const phrases[] = {[CHANGE_PENDING] = "not landed yet",
                                          [CHANGE_LANDED] = "landed",
                                          [CHANGE_IN_PATCH] = "in the run's patch",
                                          [CHANGE_WITHHELD] = "withheld for want of approval",
                                          [CHANGE_IN_BRANCH] = "on branches"};
    gint64 files[G_N_ELEMENTS(phrases)] = {0};
    int named = 0;
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        const struct change *change =
            node->status == STATUS_PASSED && node->attempt && !node->owner ? node->attempt->change : NULL;
        if (change && change->status == CHANGE_WITHHELD && named++ < MAX_FAILURES_NAMED)
            g_string_append_printf(
                text, "withheld: the change of %s, or one that it builds on, lacks a reviewer's approval\n",
                node->id);
        for (size_t j = 0; change && j < change->edits.count; j++)
            files[change->commit ? CHANGE_IN_BRANCH : change->status] +=
                !(change->edits.items[j].traits & EDIT_IGNORED);
    }
    for (size_t fate = 0; fate < G_N_ELEMENTS(phrases); fate++)
        if (files[fate])
            g_string_append_printf(text, "changes: %ld edit%s %s\n", files[fate], plural(files[fate]),
                                   phrases[fate]);
}

static int count_cached(const struct run_state *state) {
    int count = 0;
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        count += node->status == STATUS_PASSED && was_cached(node);
    }
    return count;
}

void summary_append_verdict(GString *out, const struct run_state *state) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_append_printf(text, "%s: %s in %s (", state->name,
                           state->status == STATUS_FAILED ? "FAILED" : status_names[state->status],
                           duration_format(state->duration).text);
    for (enum status status = STATUS_PENDING, shown = 0; status < STATUSES; status++) {
        int count = count_nodes(state, status);
        if (count)
            g_string_append_printf(text, "%s%d %s", shown++ ? ", " : "", count, status_names[status]);
        int cached = status == STATUS_PASSED ? count_cached(state) : 0;
        if (cached)
            g_string_append_printf(text, ", %d of them cached", cached);
    }
    g_string_append_printf(text, ")%s%s\n", state->reason ? ": " : "", state->reason ?: "");
    text_append_printable(out, text->str);
}

void summary_append(GString *out, const struct run_state *state) {
    g_autoptr(GString) text = g_string_new(NULL);
    studies_describe(text, state);
    append_root_causes(g_string_append_c(text, '\n'), state);
    summary_append_verdict(text, state);
    append_changes(text, state);
    const struct usage *usage = &state->usage;
    if (usage->input_tokens || usage->output_tokens || usage->cost > 0) {
        g_string_append_printf(text, "usage: %ld tokens in, %ld out, ", usage->input_tokens,
                               usage->output_tokens);
        if (usage->unpriced && usage->cost == 0)
            g_string_append(text, "cost unknown\n");
        else
            g_string_append_printf(text, "cost %s%.4f\n", usage->unpriced ? "at least " : "", usage->cost);
    }
    text_append_printable(out, text->str);
}
