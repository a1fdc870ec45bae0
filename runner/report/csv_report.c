/* The report that `--csv` writes: a row for each trial, or for each node of a plan that has none. */
#include "runner/report/report.h"

#include "attribution/label.h"
#include "attribution/study.h"
#include "runner/report/csv.h"
#include "runner/report/explain.h"

static void put_heading(GString *row, json_t *axes) {
    const char *axis;
    json_t *unused;
    g_string_append(row, "study,node,");
    json_object_foreach(axes, axis, unused) {
        g_autofree char *title = g_strconcat("matrix.", axis, NULL);
        csv_put_text(row, title);
    }
    g_string_append(row,
                    "trial,status,passed_before_repair,attempts,agent,model,input_tokens,output_tokens,"
                    "cost,known_cost,duration_ms,error,cause,label,label_source,label_attempt,label_event,");
    csv_end_row(row);
}

/* The cell is empty for 0. */
static void put_number(GString *row, gint64 number) {
    if (number)
        csv_put_count(row, number);
    else
        csv_put_text(row, NULL);
}

static void put_usage(GString *row, struct usage usage) {
    csv_put_count(row, usage.input_tokens);
    csv_put_count(row, usage.output_tokens);
    if (usage.unpriced)
        csv_put_text(row, NULL);
    else
        csv_put_real(row, usage.cost, 9);
    csv_put_real(row, usage.cost, 9);
}

static void put_failure(GString *row, const struct node_state *node) {
    bool failed = node->status == STATUS_FAILED && (!node->trial || trial_is_scored(node));
    struct label label = failed ? label_of(node) : (struct label){0};
    csv_put_text(row, node->problem.code ? error_names[node->problem.code] : NULL);
    csv_put_text(row, node->problem.cause ? provider_fault_names[node->problem.cause] : NULL);
    csv_put_text(row, label.name);
    csv_put_text(row, label.source);
    put_number(row, label.attempt);
    put_number(row, label.event);
}

/* `task` is NULL for a node that is no trial. */
static void put_row(GString *row, json_t *axes, const struct node_state *task,
                    const struct node_state *node) {
    const char *axis;
    json_t *unused;
    csv_put_text(row, task ? study_name(task) : NULL);
    csv_put_text(row, (task ?: node)->id);
    json_object_foreach(axes, axis, unused) {
        csv_put_text(row, task ? json_text(study_cell(task), axis) : NULL);
    }
    put_number(row, node->trial);
    csv_put_text(row, explain_status(node));
    csv_put_text(row, !trial_is_scored(node) ? NULL : study_passed_unrepaired(node) ? "true" : "false");
    csv_put_count(row, count_attempts(node));
    csv_put_text(row, node->attempt ? node->attempt->agent : NULL);
    csv_put_text(row, node->attempt ? node->attempt->model : NULL);
    put_usage(row, study_usage(node));
    csv_put_count(row, node->duration / G_TIME_SPAN_MILLISECOND);
    put_failure(row, node);
    csv_end_row(row);
}

void report_csv(const struct run_state *state, FILE *out) {
    g_autoptr(GPtrArray) nodes = shown_nodes(state);
    g_autoptr(json_t) axes = json_object();
    g_autoptr(GString) rows = g_string_new(NULL);
    bool has_trials = false;
    for (guint i = 0; i < nodes->len; i++) {
        has_trials |= ((const struct node_state *)nodes->pdata[i])->is_tally;
        json_object_update_missing(axes, study_cell(nodes->pdata[i]));
    }
    put_heading(rows, axes);
    for (guint i = 0; i < nodes->len; i++) {
        const struct node_state *node = nodes->pdata[i];
        if (!has_trials)
            put_row(rows, axes, NULL, node);
        for (guint j = 0; node->is_tally && node->children && j < node->children->len; j++)
            put_row(rows, axes, node, node->children->pdata[j]);
        report_flush(rows, out);
    }
    report_flush(rows, out);
}
