#include "runner/report/studies.h"

#include "attribution/label.h"
#include "attribution/study.h"
#include "runner/report/report.h"

static const char *const measure_keys[] = {[PASS_ANY] = "pass_at", [PASS_ALL] = "pass_all"};

/* Puts the value for the `index`th k under `key`, if there is one. */
typedef void value_writer(GString *out, const char *key, const void *source, enum stage stage,
                          enum measure measure, int index);

static void put_stages(GString *out, const struct ks *ks, value_writer *put, const void *source,
                       const struct tally *tally) {
    for (enum stage stage = 0; stage < STAGES; stage++) {
        if (stage == BEFORE_REPAIR)
            json_put_raw(out, "before_repair", "{");
        if (tally)
            json_put_count(out, "passed", stage == BEFORE_REPAIR ? tally->passed_at_once : tally->passed);
        for (enum measure measure = 0; measure < MEASURES; measure++) {
            json_put_raw(out, measure_keys[measure], "{");
            for (int i = 0; i < ks->count; i++) {
                char key[24];
                g_snprintf(key, sizeof key, "%ld", ks->values[i]);
                put(out, key, source, stage, measure, i);
            }
            g_string_append_c(out, '}');
        }
    }
    g_string_append_c(out, '}');
}

static void put_counts(GString *out, const struct tally *tally) {
    json_put_count(out, "count", tally->count);
    json_put_count(out, "scored", tally->scored);
    json_put_count(out, "pending", tally->pending);
    json_put_count(out, "skipped", tally->count - tally->scored - tally->pending);
}

static void put_score(GString *out, const char *key, const void *source, enum stage stage,
                      enum measure measure, int index) {
    const struct tally *tally = source;
    gint64 k = study_ks(tally->count).values[index];
    if (k <= tally->scored)
        json_put_real(out, key, report_round(study_score(*tally, stage, measure, k)));
}

void studies_put_task(GString *out, const struct node_state *node) {
    struct tally tally = study_tally(node);
    struct ks ks = study_ks(tally.count);
    put_counts(out, &tally);
    if (tally.scored < tally.count)
        json_put_raw(out, "incomplete", "true");
    put_stages(out, &ks, put_score, &tally, &tally);
}

void studies_put_label(GString *out, const struct node_state *trial) {
    struct label label = label_of(trial);
    json_put_raw(out, "label", "{");
    json_put_text(out, "name", label.name);
    json_put_text(out, "source", label.source);
    json_put_count(out, "attempt", label.attempt);
    json_put_count(out, "event", label.event);
    g_string_append_c(out, '}');
}

static void put_estimate(GString *out, const char *key, const void *source, enum stage stage,
                         enum measure measure, int index) {
    const struct estimate *estimate = &((const struct estimates *)source)->at[stage][measure][index];
    if (!estimate->tasks)
        return;
    json_put_raw(out, key, "{");
    json_put_real(out, "value", report_round(estimate->value));
    json_put_real(out, "low", report_round(estimate->interval.low));
    json_put_real(out, "high", report_round(estimate->interval.high));
    json_put_count(out, "tasks", estimate->tasks);
    g_string_append_c(out, '}');
}

static void put_bins(GString *out, const char *key, const GArray *bins) {
    json_put_raw(out, key, "{");
    for (guint i = 0; i < bins->len; i++)
        json_put_count(out, g_array_index(bins, struct bin, i).name,
                       g_array_index(bins, struct bin, i).count);
    g_string_append_c(out, '}');
}

static void put_incomplete(GString *out, const struct arm *arm) {
    json_put_raw(out, "incomplete_tasks", "{");
    for (guint i = 0; i < arm->tasks->len; i++) {
        const struct node_state *task = arm->tasks->pdata[i];
        struct tally tally = tally_of(task);
        if (tally.scored < tally.count)
            json_put_count(out, task->id, tally.scored);
    }
    g_string_append_c(out, '}');
}

static void put_arm(GString *out, const struct study *study, const struct arm *arm) {
    const struct arm *first = study->arms->pdata[0];
    json_put_raw(out, arm->name, "{");
    json_put_count(out, "tasks", arm->tasks->len);
    put_counts(out, &arm->total);
    put_stages(out, &study->ks, put_estimate, &arm->estimates, &arm->total);
    if (arm != first) {
        json_put_raw(out, "difference", "{");
        json_put_text(out, "from", first->name);
        put_stages(out, &study->ks, put_estimate, &arm->difference, NULL);
        g_string_append_c(out, '}');
    }
    put_incomplete(out, arm);
    put_bins(out, "pending_causes", arm->pending);
    put_bins(out, "failures", arm->failures);
    if (arm->programs->len > 1)
        put_bins(out, "mixed_programs", arm->programs);
    if (arm->models->len > 1)
        put_bins(out, "mixed_models", arm->models);
    report_put_usage(out, &arm->usage);
    json_put_real(out, "cost_per_success", report_round(arm->cost_per_success));
    json_put_real(out, "tokens_per_success", report_round(arm->tokens_per_success));
    g_string_append_c(out, '}');
}

void studies_put(GString *out, const struct run_state *state) {
    g_autoptr(GPtrArray) studies = studies_of(state);
    if (!studies->len)
        return;
    json_put_raw(out, "studies", "{");
    for (guint i = 0; i < studies->len; i++) {
        const struct study *study = studies->pdata[i];
        json_put_raw(out, study->name, "{");
        json_put_text(out, "method", STUDY_METHOD);
        json_put_text(out, "compare", study->compare);
        json_put_raw(out, "arms", "{");
        for (guint j = 0; j < study->arms->len; j++)
            put_arm(out, study, study->arms->pdata[j]);
        g_string_append(out, "}}");
    }
    g_string_append_c(out, '}');
}
