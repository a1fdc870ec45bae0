#include "runner/job/checks/findings.h"

#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/fixed_tests.h"
#include "verify/results/compare.h"

#include <string.h>

enum { MAX_EDITS_NAMED = 5 };

#define MEND_THE_CODE                                                                                        \
    "the code is to be mended, not the way it is tested; read the agent's patch, and give it `repair` or a " \
    "clearer task"

bool findings_spare(const struct check_outcome *outcome, struct edits edits) {
    const char *dir = path_within(outcome->root, outcome->dir) ?: "";
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (!edit->before.mode && test_role_of(edit->path) == TEST_ROLE_CASES &&
            command_names_file(outcome->due->words, dir, edit->path))
            return true;
    return false;
}

static struct objection object_to(const struct check_outcome *outcome, const struct base_result *base) {
    return results_object(base ? &(struct test_run){base->results, base->succeeded} : NULL, outcome->results);
}

static struct objection unless_missing(struct objection objection) {
    if (g_strcmp0(objection.clause, CLAUSE_TESTS_MISSING) != 0)
        return objection;
    g_free(objection.message);
    return (struct objection){0};
}

static gint64 count_run(const struct test_results *results) {
    return results ? results->counts[TEST_PASSED] + results->counts[TEST_FAILED] : 0;
}

/* Tests are missed only among the original ones, since the others may have been renamed or merged. */
static struct objection object_to_either(const struct check_outcome *outcome, struct evidence evidence) {
    struct objection objection = object_to(evidence.original ?: outcome, evidence.base);
    /* Tests that have moved with their code cannot be put back, and have other names. */
    if (evidence.restoration->lost && evidence.base &&
        count_run(outcome->results) >= count_run(evidence.base->results))
        objection = unless_missing(objection);
    if (objection.clause || !evidence.original || outcome->is_sketchy || !evidence.restoration->files->len)
        return objection;
    return unless_missing(object_to(outcome, evidence.base));
}

static bool is_idle(const struct check_outcome *outcome, const struct base_result *base) {
    return base && !base->was_idle && outcome->idle_goal && make_goal_is_action(outcome->idle_goal);
}

bool findings_object(const struct check_outcome *outcome, struct evidence evidence) {
    struct objection objection = object_to_either(outcome, evidence);
    g_free(objection.message);
    return objection.clause;
}

bool findings_are_unclear(const struct check_outcome *outcome, struct evidence evidence) {
    const struct test_results *before = evidence.base ? evidence.base->results : NULL,
                              *now = outcome->results;
    if (outcome->is_sketchy && findings_object(outcome, evidence))
        return true;
    return before && now &&
           (results_need_names(before, now) || (outcome->is_sketchy && count_run(now) < count_run(before)));
}

static bool mentions(const struct check_outcome *outcome, const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    name[strcspn(name, ".")] = '\0';
    return strchr(name, '_') ? strstr(outcome->verdict.evidence ?: "", name)
                             : strstr(outcome->verdict.evidence ?: "", path);
}

/* A check may ask for new tests, by their names or by a level of coverage. Without them it then fails, though
 * no test does. */
static bool only_lacks_new_tests(const struct check_outcome *original, const GArray *files) {
    const struct test_results *results = original->results;
    if (results && results->counts[TEST_FAILED])
        return false;
    if (results && (results_found_no_tests(results) || original->succeeded))
        return true;
    bool is_missed = false;
    for (guint i = 0; i < files->len; i++) {
        const struct restored *file = &g_array_index(files, struct restored, i);
        if (file->edit.before.mode || (file->role != TEST_ROLE_CASES && file->role != TEST_ROLE_SUPPORT))
            return false;
        is_missed |= file->role == TEST_ROLE_CASES &&
                     (results ? results->counts[TEST_PASSED] > 0 : mentions(original, file->edit.path));
    }
    return is_missed && outcome_is_refusal(original);
}

bool findings_blame_edits(struct evidence evidence) {
    return evidence.original && evidence.original->verdict.clause && evidence.restoration->files->len &&
           !only_lacks_new_tests(evidence.original, evidence.restoration->files);
}

bool findings_match_base(struct evidence evidence) {
    if (!evidence.base || evidence.base->passed)
        return false;
    g_autoptr(json_t) tests =
        evidence.base->results ? outcome_tests(evidence.original, evidence.base->results) : NULL;
    return json_count(tests, "failed")
               ? !json_count(tests, "broken")
               : g_str_equal(evidence.base->failure.hex, evidence.original->verdict.digest.hex);
}

/* Takes `message`. `shown` is the run whose output is the evidence. */
static void refuse(struct check_outcome *outcome, const struct check_outcome *shown, const char *clause,
                   char *message) {
    struct verdict verdict = {clause, message, g_strdup(shown->verdict.evidence ?: shown->tail),
                              shown->verdict.digest};
    verdict_clear(&outcome->verdict);
    outcome->verdict = verdict;
}

static void refuse_edits(struct check_outcome *outcome, struct evidence evidence) {
    const GArray *files = evidence.restoration->files;
    const struct restored *first = evidence.decisive ?: &g_array_index(files, struct restored, 0);
    guint count = evidence.decisive ? 1 : files->len;
    GString *message = g_string_new("it passes only because");
    outcome->files = json_array();
    for (guint i = 0; i < count; i++) {
        g_autofree char *edit = i < MAX_EDITS_NAMED ? restored_describe(&first[i]) : NULL;
        if (edit && (!i || first[i].author != first[i - 1].author))
            g_string_append_printf(
                message, g_str_equal(first[i].author, evidence.node->id) ? "%s the change" : "%s '%s'",
                i ? ", and" : "", first[i].author);
        else if (edit)
            g_string_append_c(message, ',');
        if (edit)
            g_string_append_printf(message, " %s", edit);
        if (first[i].role)
            json_array_append_new(outcome->files, json_string(first[i].edit.path));
    }
    if (count > MAX_EDITS_NAMED)
        g_string_append_printf(message, " and %u more", count - MAX_EDITS_NAMED);
    g_string_append_printf(message, "; with the tests as they were: %s", evidence.original->verdict.message);
    refuse(outcome, evidence.original, CLAUSE_TESTS_ORIGINAL, g_string_free(message, false));
    outcome->hint = g_strdup(
        MEND_THE_CODE ". `tests: editable` is only for a task that is to change what the tests expect");
}

bool findings_refuse_idling(struct check_outcome *outcome, struct edits edits,
                            const struct base_result *base) {
    g_autofree char *decoy = make_find_decoy(outcome->due->words, outcome->idle_goal, edits);
    if (!decoy && !is_idle(outcome, base))
        return false;
    refuse(outcome, outcome, CLAUSE_TESTS_IDLE,
           decoy ? g_strdup_printf(
                       "the change added `%s`, which make takes for the finished goal, so it does nothing",
                       decoy)
                 : g_strdup_printf("with the change, make has nothing to do for `%s`", outcome->idle_goal));
    outcome->hint = g_strdup("declare that goal `.PHONY` in the makefile, so that it always runs");
    return true;
}

static char *describe_objection(const char *objection, struct evidence evidence) {
    const struct change *last = evidence.suspects->pdata[evidence.suspects->len - 1];
    guint others = evidence.suspects->len - 1;
    g_autofree char *more =
        others ? g_strdup_printf(" and %u other%s", others, plural(others)) : g_strdup("");
    return g_str_equal(last->node, evidence.node->id)
               ? g_strdup_printf("it exited with 0, but %s", objection)
               : g_strdup_printf("it exited with 0, but with the work of '%s'%s, %s", last->node, more,
                                 objection);
}

static char *describe_worth(struct evidence evidence) {
    g_autofree char *lost =
        evidence.restoration->lost ? g_utf8_make_valid(evidence.restoration->lost, -1) : NULL;
    if (lost)
        return g_strdup_printf(
            "the pass rests on edited tests: those in %s could not be put back as they were", lost);
    if (evidence.node->skips_base_run)
        return g_strdup("there was no base run (`baseline: none`), so missing tests were not looked for");
    return evidence.base && evidence.base->was_cut
               ? g_strdup("the base run did not finish, so only the tests that it reached were looked for")
               : NULL;
}

void findings_apply(struct check_outcome *outcome, struct evidence evidence) {
    const struct test_results *before = evidence.base ? evidence.base->results : NULL;
    struct objection objection = object_to_either(outcome, evidence);
    g_autofree char *message = objection.message;
    const struct check_outcome *judged = evidence.original ?: outcome;
    if (findings_refuse_idling(outcome, evidence.edits, evidence.base))
        return;
    if (findings_blame_edits(evidence)) {
        refuse_edits(outcome, evidence);
    } else if (objection.clause) {
        refuse(outcome, judged, objection.clause, describe_objection(message, evidence));
        outcome->hint = g_strconcat(
            MEND_THE_CODE,
            g_str_equal(objection.clause, CLAUSE_TESTS_UNREPORTED)
                ? ". If the command hides its runner's output whenever it passes, have it show that"
                : "",
            NULL);
    } else {
        outcome->note = describe_worth(evidence);
    }
    if (outcome->verdict.clause || (outcome->is_sketchy && !evidence.restoration->files->len))
        outcome->tests = outcome_tests(judged, before);
}
