#include "attribution/blame/features.h"

#include "attribution/blame/calls.h"
#include "attribution/blame/wording.h"

#include <math.h>
#include <string.h>

enum { TASK_OPENING = 48, NEXT_TO_NOTHING = 48, LONGEST = 2 * WORDING_END };

/* What is known of the steps so far. */
struct survey {
    const struct trace *trace;
    struct candidates found;
    GHashTable *numbers; /* an agent's name → its number + 1 */
    GArray *step_counts; /* of int, by number */
    int *row_of;         /* by step: its row, or for a result that of its cause; else -1 */
    const char *asked;   /* whom the latest request addressed, until they answer */
    struct wording conclusion;
    int turns;        /* steps that are neither thoughts nor requests */
    int first_worker; /* the agent of the first turn */
    bool worked, acted;
};

static gint16 logarithm(double of) {
    return (gint16)(FEATURE_UNIT * log(of) + 0.5);
}

static int *steps_of_agent(const struct survey *survey, const struct candidate *row) {
    return &g_array_index(survey->step_counts, int, row->agent);
}

static int agent_number(struct survey *survey, const char *name) {
    int number = GPOINTER_TO_INT(g_hash_table_lookup(survey->numbers, name));
    if (!number) {
        number = ++survey->found.n_agents;
        g_hash_table_insert(survey->numbers, (char *)name, GINT_TO_POINTER(number));
        g_array_set_size(survey->step_counts, number);
    }
    return number - 1;
}

static bool restates_task(const struct trace *trace, const struct step *step) {
    size_t size = strnlen(trace->task, TASK_OPENING);
    return size && memmem(step->text, strnlen(step->text, WORDING_END), trace->task, size);
}

static void describe_place(struct survey *survey, const struct step *step, struct candidate *row) {
    bool works = !step->thought && !step->to;
    bool restates = !survey->worked && step->kind != STEP_CALL && restates_task(survey->trace, step);
    bool first = works && !survey->worked && !restates;
    bool asked = survey->asked && g_strcmp0(survey->asked, step->agent) == 0;
    survey->asked = step->to ?: asked ? NULL : survey->asked;
    row->values[FEATURE_RESTATES] = feature_of(restates);
    row->values[FEATURE_ASKED] = feature_of(asked);
    survey->worked |= first;
    row->values[FEATURE_FIRST_WORK] = feature_of(first);
    row->values[FEATURE_LATE] = logarithm(1 + survey->turns);
    row->values[FEATURE_AGENT_LATE] = logarithm(++*steps_of_agent(survey, row));
    row->values[FEATURE_THOUGHT] = feature_of(step->thought);
    row->values[FEATURE_DELEGATES] = feature_of(step->to);
    if (works && !survey->turns++)
        survey->first_worker = row->agent;
}

static void describe_content(struct survey *survey, const struct step *step, const struct wording *wording,
                             gint16 *values) {
    bool call = step->kind == STEP_CALL, acts = call || (!step->thought && wording->cues & CUE_CODE);
    values[FEATURE_LONG] = (gint16)(logarithm(1 + (double)MIN(step->size, LONGEST)) / 2);
    values[FEATURE_ACTS] = feature_of(acts);
    values[FEATURE_FIRST_ACT] = feature_of(acts && !survey->acted);
    survey->acted |= acts;
    if (call)
        return;
    values[FEATURE_NEW_FIGURES] = (gint16)(logarithm(1 + wording->new_figures) / 2);
    values[FEATURE_GUESSES] = feature_of(wording->cues & CUE_GUESS);
    values[FEATURE_INTENDS] = feature_of(wording->cues & CUE_INTENT);
    if (wording->n_origins && !acts && !step->to)
        survey->conclusion = *wording;
}

static void add_candidate(struct survey *survey, int index, const struct wording *wording) {
    const struct step *step = trace_step(survey->trace, index);
    survey->row_of[index] = survey->found.count;
    struct candidate *row = &survey->found.rows[survey->found.count++];
    *row = (struct candidate){.step = index, .agent = agent_number(survey, step->agent ?: "")};
    describe_place(survey, step, row);
    describe_content(survey, step, wording, row->values);
}

/* A result with no call of its own is that of the code in the message before it. */
static void add_result(struct survey *survey, int index) {
    const struct step *result = trace_step(survey->trace, index);
    int row = result->pair >= 0 ? survey->row_of[result->pair] : survey->found.count - 1;
    if (row < 0 || !survey->found.rows[row].values[FEATURE_ACTS])
        return;
    survey->row_of[index] = row;
    struct candidate *cause = &survey->found.rows[row];
    const struct step *step = trace_step(survey->trace, cause->step);
    /* A test that fails reveals a fault, and silence from a test or an edit is no sign of one. */
    cause->values[FEATURE_FAILS] = feature_of(result->failed && !step->exercises);
    cause->values[FEATURE_EMPTY_RESULT] =
        feature_of(!result->failed && result->size < NEXT_TO_NOTHING && step->kind != STEP_CALL);
}

static void describe_in_hindsight(struct survey *survey) {
    struct candidate *rows = survey->found.rows;
    for (int i = 0; i < survey->found.count; i++) {
        rows[i].values[FEATURE_FIRST_WORKER] = feature_of(rows[i].agent == survey->first_worker);
        rows[i].values[FEATURE_AGENT_STEPS] = logarithm(*steps_of_agent(survey, &rows[i]));
    }
    const struct wording *conclusion = &survey->conclusion;
    for (int i = 0; i < conclusion->n_origins; i++) {
        int row = survey->row_of[conclusion->origins[i]];
        if (row < 0)
            continue;
        gint16 *share = &rows[row].values[FEATURE_SOURCE];
        *share = (gint16)(*share + FEATURE_UNIT / conclusion->n_origins);
    }
}

struct candidates candidates_of(const struct trace *trace) {
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) step_counts = g_array_new(false, true, sizeof(int));
    g_autofree int *row_of = g_new0(int, trace_length(trace));
    g_autofree struct vocabulary *vocabulary = vocabulary_new(trace);
    struct survey survey = {.trace = trace,
                            .found.rows = g_new0(struct candidate, trace_length(trace)),
                            .numbers = numbers,
                            .step_counts = step_counts,
                            .row_of = row_of};
    struct wording wording = {0};
    for (int i = 0; i < trace_length(trace); i++) {
        enum step_kind kind = trace_step(trace, i)->kind;
        row_of[i] = -1;
        wording_read(vocabulary, trace, i, &wording);
        if (kind == STEP_MESSAGE || kind == STEP_CALL || kind == STEP_ANSWER)
            add_candidate(&survey, i, &wording);
        else if (kind == STEP_RESULT)
            add_result(&survey, i);
    }
    describe_in_hindsight(&survey);
    calls_describe(trace, &survey.found);
    return survey.found;
}
