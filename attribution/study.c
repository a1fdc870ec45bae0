#include "attribution/study.h"

#include "attribution/label.h"
#include "verify/repair.h"

#include <math.h>
#include <string.h>

struct ks study_ks(gint64 count) {
    static const gint64 usual[MAX_KS - 1] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 50, 100, 200, 500, 1000};
    struct ks ks = {0};
    for (; ks.count < MAX_KS - 1 && usual[ks.count] < count; ks.count++)
        ks.values[ks.count] = usual[ks.count];
    if (count)
        ks.values[ks.count++] = count;
    return ks;
}

bool study_passed_unrepaired(const struct node_state *trial) {
    return trial_passed_at_once(trial) ||
           (trial->status == STATUS_PASSED && repair_passed_by_chance(trial->attempt));
}

static void count_trial(struct tally *tally, const struct node_state *trial) {
    gint64 unrepaired = tally->passed_at_once + study_passed_unrepaired(trial);
    tally_add(tally, trial);
    tally->passed_at_once = unrepaired;
}

struct tally study_tally(const struct node_state *task) {
    struct tally tally = {0};
    for (guint i = 0; task->children && i < task->children->len; i++)
        count_trial(&tally, task->children->pdata[i]);
    return tally;
}

double study_score(struct tally tally, enum stage stage, enum measure measure, gint64 k) {
    gint64 passed = stage == BEFORE_REPAIR ? tally.passed_at_once : tally.passed;
    return (measure == PASS_ALL ? chance_of_all : chance_of_any)(passed, tally.scored, k);
}

static const json_t *settings_of(const struct node_state *tally) {
    return json_object_get(tally->definition, "trials");
}

const char *study_name(const struct node_state *tally) {
    return json_text(settings_of(tally), "study") ?: tally->id;
}

json_t *study_cell(const struct node_state *tally) {
    return json_object_get(settings_of(tally), "cell");
}

struct usage study_usage(const struct node_state *trial) {
    struct usage usage = trial->result_usage;
    for (guint i = 0; trial->children && i < trial->children->len; i++)
        usage_add(&usage, ((const struct node_state *)trial->children->pdata[i])->result_usage);
    return usage;
}

static void count_in(GArray *bins, const char *name) {
    guint i = 0;
    while (i < bins->len && !g_str_equal(g_array_index(bins, struct bin, i).name, name))
        i++;
    if (i == bins->len)
        g_array_append_vals(bins, &(struct bin){name, 0}, 1);
    g_array_index(bins, struct bin, i).count++;
}

static int largest_first(const void *left, const void *right) {
    const struct bin *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count) ?: strcmp(a->name, b->name);
}

static void count_versions(struct arm *arm, const struct attempt_state *attempt) {
    if (attempt && attempt->program)
        count_in(arm->programs, attempt->program);
    if (attempt && attempt->answering_model)
        count_in(arm->models, attempt->answering_model);
}

static void count_trials(struct arm *arm) {
    for (guint i = 0; i < arm->tasks->len; i++) {
        const GPtrArray *trials = ((const struct node_state *)arm->tasks->pdata[i])->children;
        for (guint j = 0; j < trials->len; j++) {
            const struct node_state *trial = trials->pdata[j];
            count_trial(&arm->total, trial);
            usage_add(&arm->usage, study_usage(trial));
            count_versions(arm, trial_is_scored(trial) ? trial->attempt : NULL);
            if (trial_is_pending(trial))
                count_in(arm->pending, label_cause(trial->problem) ?: "unfinished");
            else if (trial->status == STATUS_FAILED)
                count_in(arm->failures, label_of(trial).name);
        }
    }
    g_array_sort(arm->pending, largest_first);
    g_array_sort(arm->failures, largest_first);
    g_array_sort(arm->programs, largest_first);
    g_array_sort(arm->models, largest_first);
    double passed = (double)arm->total.passed,
           tokens = (double)(arm->usage.input_tokens + arm->usage.output_tokens);
    arm->cost_per_success = passed > 0 && !arm->usage.unpriced ? arm->usage.cost / passed : NAN;
    arm->tokens_per_success = passed > 0 && tokens > 0 ? tokens / passed : NAN;
}

/* A task's result in one arm; for a difference, also in the arm that it is held against. */
struct outcome {
    struct tally own, other;
};

static struct estimate estimate_of(const GArray *outcomes, bool paired, enum stage stage,
                                   enum measure measure, gint64 k) {
    struct sample sample = {0};
    for (guint i = 0; i < outcomes->len; i++) {
        const struct outcome *outcome = &g_array_index(outcomes, struct outcome, i);
        if (outcome->own.scored >= k && (!paired || outcome->other.scored >= k))
            sample_add(&sample, study_score(outcome->own, stage, measure, k) -
                                    (paired ? study_score(outcome->other, stage, measure, k) : 0));
    }
    return (struct estimate){sample.count, sample.mean,
                             sample_interval(&sample, (struct interval){paired ? -1 : 0, 1})};
}

static void estimate_all(struct estimates *estimates, const struct ks *ks, const GArray *outcomes,
                         bool paired) {
    for (enum stage stage = 0; stage < STAGES; stage++)
        for (enum measure measure = 0; measure < MEASURES; measure++)
            for (int i = 0; i < ks->count; i++)
                estimates->at[stage][measure][i] =
                    estimate_of(outcomes, paired, stage, measure, ks->values[i]);
}

/* What is the same for a task in every arm: its labels on the other axes. */
static char *task_key(const struct study *study, const struct node_state *task) {
    GString *key = g_string_new(NULL);
    const char *axis;
    json_t *label;
    json_object_foreach(study_cell(task), axis, label) {
        if (g_strcmp0(axis, study->compare) != 0)
            json_put(key, axis, label);
    }
    return g_string_free(key, false);
}

static void work_out(struct study *study) {
    g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < study->arms->len; i++) {
        struct arm *arm = study->arms->pdata[i];
        g_autoptr(GArray) outcomes = g_array_new(false, false, sizeof(struct outcome));
        for (guint j = 0; j < arm->tasks->len; j++) {
            struct node_state *task = arm->tasks->pdata[j];
            g_autofree char *key = task_key(study, task);
            const struct node_state *first = i ? g_hash_table_lookup(firsts, key) : NULL;
            struct outcome outcome = {study_tally(task), first ? study_tally(first) : (struct tally){0}};
            g_array_append_val(outcomes, outcome);
            if (!i)
                g_hash_table_insert(firsts, g_steal_pointer(&key), task);
        }
        count_trials(arm);
        estimate_all(&arm->estimates, &study->ks, outcomes, false);
        estimate_all(&arm->difference, &study->ks, outcomes, true);
    }
}

static void arm_free(void *data) {
    struct arm *arm = data;
    g_ptr_array_unref(arm->tasks);
    g_array_unref(arm->failures);
    g_array_unref(arm->pending);
    g_array_unref(arm->programs);
    g_array_unref(arm->models);
    g_free(arm);
}

static void study_free(void *data) {
    g_ptr_array_unref(((struct study *)data)->arms);
    g_free(data);
}

static void add_task(struct study *study, GHashTable *arms, struct node_state *task) {
    const char *name =
        (study->compare ? json_text(study_cell(task), study->compare) : NULL) ?: STUDY_ONLY_ARM;
    g_autofree char *key = g_strdup_printf("%p %s", (void *)study, name);
    struct arm *arm = g_hash_table_lookup(arms, key);
    if (!arm) {
        arm = g_new(struct arm, 1);
        *arm = (struct arm){.name = name,
                            .tasks = g_ptr_array_new(),
                            .programs = g_array_new(false, false, sizeof(struct bin)),
                            .models = g_array_new(false, false, sizeof(struct bin)),
                            .failures = g_array_new(false, false, sizeof(struct bin)),
                            .pending = g_array_new(false, false, sizeof(struct bin))};
        g_ptr_array_add(study->arms, arm);
        g_hash_table_insert(arms, g_steal_pointer(&key), arm);
    }
    g_ptr_array_add(arm->tasks, task);
    if (!study->ks.count || study->ks.values[study->ks.count - 1] < task->children->len)
        study->ks = study_ks(task->children->len);
}

GPtrArray *studies_of(const struct run_state *state) {
    GPtrArray *studies = g_ptr_array_new_with_free_func(study_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) arms = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < state->nodes->len; i++) {
        struct node_state *task = state->nodes->pdata[i];
        if (!task->is_tally || !task->children || !task->children->len)
            continue;
        struct study *study = g_hash_table_lookup(by_name, study_name(task));
        if (!study) {
            study = g_new(struct study, 1);
            *study = (struct study){.name = study_name(task),
                                    .compare = json_text(settings_of(task), "compare"),
                                    .arms = g_ptr_array_new_with_free_func(arm_free)};
            g_ptr_array_add(studies, study);
            g_hash_table_insert(by_name, (void *)study->name, study);
        }
        add_task(study, arms, task);
    }
    for (guint i = 0; i < studies->len; i++)
        work_out(studies->pdata[i]);
    return studies;
}
