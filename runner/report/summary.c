#include "runner/report/summary.h"

#include "attribution/root_cause.h"
#include "runner/report/explain.h"
#include "runner/report/studies.h"
#include "spec/text/text.h"

enum { MOST_FAILURES_NAMED = 10 };

static void append_root_causes(GString *text, const struct run_state *state) {
    g_autoptr(GPtrArray) roots = root_causes(state, true);
    for (guint i = 0; i < MIN(roots->len, MOST_FAILURES_NAMED + 1); i++) {
        g_string_append(text, i ? ", " : "root causes: ");
        g_string_append(text,
                        i < MOST_FAILURES_NAMED ? ((const struct node_state *)roots->pdata[i])->id : "…");
    }
    g_string_append(text, roots->len ? "\n" : "");
}

static void append_changes(GString *text, const struct run_state *state) {
    static const char *const phrases[] = {[CHANGE_PENDING] = "not landed yet",
                                          [CHANGE_LANDED] = "landed",
                                          [CHANGE_IN_PATCH] = "in the run's patch",
                                          [CHANGE_WITHHELD] = "withheld for want of approval"};
    gint64 files[G_N_ELEMENTS(phrases)] = {0};
    int named = 0;
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        const struct change *change =
            node->status == STATUS_PASSED && node->attempt && !node->owner ? node->attempt->change : NULL;
        if (change && change->fate == CHANGE_WITHHELD && named++ < MOST_FAILURES_NAMED)
            g_string_append_printf(
                text, "withheld: the change of %s, or one that it builds on, lacks a reviewer's approval\n",
                node->id);
        for (size_t j = 0; change && j < change->edits.count; j++)
            files[change->fate] += !(change->edits.items[j].traits & EDIT_IGNORED);
    }
    for (size_t fate = 0; fate < G_N_ELEMENTS(phrases); fate++)
        if (files[fate])
            g_string_append_printf(text, "changes: %ld edit%s %s\n", files[fate], plural(files[fate]),
                                   phrases[fate]);
}

void summary_append(GString *out, const struct run_state *state) {
    g_autoptr(GString) text = g_string_new(NULL);
    studies_describe(text, state);
    g_string_append_printf(text, "\n%s: %s in %s (", state->name,
                           state->status == STATUS_FAILED ? "FAILED" : status_names[state->status],
                           duration_format(state->duration).text);
    for (enum status status = STATUS_PENDING, shown = 0; status <= STATUS_CANCELLED; status++) {
        int count = count_nodes(state, status);
        if (count)
            g_string_append_printf(text, "%s%d %s", shown++ ? ", " : "", count, status_names[status]);
    }
    g_string_append_printf(text, ")%s%s\n", state->reason ? ": " : "", state->reason ?: "");
    append_root_causes(text, state);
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
