#include "runner/report/studies.h"

#include "attribution/study.h"
#include "runner/report/report.h"
#include "spec/text/text.h"

#include <math.h>

enum { MAX_NAME_SIZE = 60, TITLE_WIDTH = 16, CELL_WIDTH = 24 };

/* A table has room for pass@k at the first, middle and last k, and for pass^k at the last. */
static const struct column {
    enum measure measure;
    int halves; /* of the way from the first k to the last */
} columns[] = {{PASS_ANY, 0}, {PASS_ANY, 1}, {PASS_ANY, 2}, {PASS_ALL, 2}};

static void append_cell(GString *cell, const struct estimate *estimate, bool is_difference) {
    if (!estimate->tasks) {
        g_string_append(cell, "-");
        return;
    }
    g_string_append_printf(cell, is_difference ? "%+.2f" : "%.2f", report_round(estimate->value));
    if (!isnan(estimate->interval.low))
        g_string_append_printf(cell, " (%.2f to %.2f)", report_round(estimate->interval.low),
                               report_round(estimate->interval.high));
}

/* With no `estimates`, the heading. */
static void append_row(GString *out, const struct ks *ks, const char *title,
                       const struct estimate (*estimates)[MAX_KS], bool is_difference) {
    g_string_append_printf(out, "    %-*s", TITLE_WIDTH, title);
    size_t count = ks->count > 1 ? G_N_ELEMENTS(columns) : 1;
    for (size_t i = 0; i < count; i++) {
        int index = columns[i].halves * (ks->count - 1) / 2;
        if (i && !index)
            continue;
        g_autoptr(GString) cell = g_string_new(NULL);
        if (estimates)
            append_cell(cell, &estimates[columns[i].measure][index], is_difference);
        else
            g_string_printf(cell, "pass%c%ld", columns[i].measure == PASS_ALL ? '^' : '@', ks->values[index]);
        g_string_append_printf(out, "%-*s", i + 1 < count ? CELL_WIDTH : 0, cell->str);
    }
    g_string_append_c(out, '\n');
}

static void append_stages(GString *out, const struct ks *ks, const struct estimates *estimates, bool repaired,
                          bool is_difference) {
    append_row(out, ks, repaired ? "after repair" : "estimate", estimates->at[AFTER_REPAIR], is_difference);
    if (repaired)
        append_row(out, ks, "before repair", estimates->at[BEFORE_REPAIR], is_difference);
}

static void append_bins(GString *out, const char *title, const GArray *bins) {
    if (!bins->len)
        return;
    g_string_append_printf(out, "    %-*s", TITLE_WIDTH, title);
    for (guint i = 0; i < bins->len; i++) {
        const struct bin *bin = &g_array_index(bins, struct bin, i);
        g_autofree char *name = text_one_line(bin->name, MAX_NAME_SIZE);
        g_string_append_printf(out, "%ld %s%s", bin->count, name, i + 1 < bins->len ? ", " : "\n");
    }
}

static void append_arm(GString *out, const struct study *study, const struct arm *arm, bool repaired) {
    g_autofree char *name = text_one_line(arm->name, MAX_NAME_SIZE);
    g_string_append_printf(out, "  %s: %u task%s, %ld of %ld scored trial%s passed\n", name, arm->tasks->len,
                           plural(arm->tasks->len), arm->total.passed, arm->total.scored,
                           plural(arm->total.scored));
    append_stages(out, &study->ks, &arm->estimates, repaired, false);
    append_bins(out, "failed", arm->failures);
    append_bins(out, "pending", arm->pending);
    if (arm->programs->len > 1)
        append_bins(out, "mixed programs", arm->programs);
    if (arm->models->len > 1)
        append_bins(out, "mixed models", arm->models);
    int last = study->ks.count - 1;
    gint64 whole = arm->estimates.at[AFTER_REPAIR][PASS_ANY][last].tasks, lacking = arm->tasks->len - whole;
    if (lacking)
        g_string_append_printf(
            out, "    %-*s%ld task%s with fewer than %ld scored, so pass@%ld is over %ld\n", TITLE_WIDTH,
            "incomplete", lacking, plural(lacking), study->ks.values[last], study->ks.values[last], whole);
    double known_cost = arm->total.passed ? arm->usage.cost / (double)arm->total.passed : 0;
    if (isnan(arm->tokens_per_success) && known_cost <= 0)
        return;
    g_string_append_printf(out, "    %-*s", TITLE_WIDTH, "per success");
    if (!isnan(arm->tokens_per_success))
        g_string_append_printf(out, "%.0f tokens, ", arm->tokens_per_success);
    if (arm->usage.unpriced && known_cost <= 0)
        g_string_append(out, "cost unknown\n");
    else
        g_string_append_printf(out, "cost %s%.4f\n", arm->usage.unpriced ? "at least " : "", known_cost);
}

static void append_study(GString *out, const struct study *study) {
    bool repaired = false, has_intervals = false;
    for (guint i = 0; i < study->arms->len; i++) {
        const struct arm *arm = study->arms->pdata[i];
        repaired |= arm->total.passed != arm->total.passed_at_once;
        has_intervals |= arm->tasks->len > 1;
    }
    g_autofree char *name = text_one_line(study->name, MAX_NAME_SIZE);
    g_string_append_printf(out, "\nstudy %s%s\n", name,
                           has_intervals ? ", with 95% intervals over tasks" : "");
    append_row(out, &study->ks, "", NULL, false);
    for (guint i = 0; i < study->arms->len; i++)
        append_arm(out, study, study->arms->pdata[i], repaired);
    for (guint i = 1; i < study->arms->len; i++) {
        const struct arm *arm = study->arms->pdata[i], *first = study->arms->pdata[0];
        g_autofree char *own = text_one_line(arm->name, MAX_NAME_SIZE),
                        *other = text_one_line(first->name, MAX_NAME_SIZE);
        g_string_append_printf(out, "  %s less %s, paired by task\n", own, other);
        append_stages(out, &study->ks, &arm->difference, repaired, true);
    }
}

void studies_describe(GString *out, const struct run_state *state) {
    g_autoptr(GPtrArray) studies = studies_of(state);
    for (guint i = 0; i < studies->len; i++)
        append_study(out, studies->pdata[i]);
}
