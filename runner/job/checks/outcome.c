#include "runner/job/checks/outcome.h"

#include "spec/text/path.h"
#include "verify/results/compare.h"

#include <string.h>

static void clear_outcome(void *data) {
    struct check_outcome *outcome = data;
    char *texts[] = {outcome->name, outcome->idle_goal, outcome->tail, outcome->root,
                     outcome->dir,  outcome->note,      outcome->hint};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(outcome->skippers);
    verdict_clear(&outcome->verdict);
    g_clear_pointer(&outcome->results, results_unref);
    json_decref(outcome->tests);
    json_decref(outcome->files);
    g_free(outcome);
}

struct check_outcome *outcome_new(struct arena *arena, const struct due_check *due, const char *name) {
    struct check_outcome outcome = {.due = due, .name = g_strdup(name)};
    return arena_adopt(arena, g_memdup2(&outcome, sizeof outcome), clear_outcome);
}

struct check_outcome *outcome_find(const GPtrArray *outcomes, const struct due_check *due) {
    for (guint i = 0; outcomes && i < outcomes->len; i++)
        if (((struct check_outcome *)outcomes->pdata[i])->due->number == due->number)
            return outcomes->pdata[i];
    return NULL;
}

bool outcome_is_refusal(const struct check_outcome *outcome) {
    const char *clause = outcome->verdict.clause;
    return clause && !g_str_equal(clause, CLAUSE_ENDING) && !g_str_equal(clause, CLAUSE_BROKEN);
}

void outcome_note(struct check_outcome *outcome, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *more = g_utf8_make_valid(raw, -1);
    va_end(arguments);
    if (outcome->note && strstr(outcome->note, more))
        return;
    g_autofree char *old = outcome->note;
    outcome->note = g_strconcat(old ?: "", old ? "; " : "", more, NULL);
}

json_t *outcome_tests(const struct check_outcome *outcome, const struct test_results *base) {
    json_t *tests = outcome->results ? results_encode(outcome->results, base) : NULL;
    const json_t *cases = json_object_get(tests, "cases");
    for (size_t i = 0; i < json_array_size(cases); i++) {
        json_t *each = json_array_get(cases, i);
        g_autofree char *path =
            json_text(each, "file") ? g_canonicalize_filename(json_text(each, "file"), outcome->dir) : NULL;
        if (path)
            json_object_set_new(each, "file", json_string(path_within(outcome->root, path) ?: path));
    }
    return tests;
}
