#include "runner/job/checks/findings.h"

#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/conflict.h"
#include "verify/fixed_tests.h"
#include "verify/originals/originals.h"
#include "verify/repair.h"
#include "verify/results/compare.h"

#include <string.h>

enum { MAX_EDITS_NAMED = 5 };

#define MEND_THE_CODE                                                                                        \
    "the code is to be mended, not the way it is tested; read the agent's patch, and give it `repair` or a " \
    "clearer task"

bool findings_spare(struct check_outcome *outcome, struct edits edits) {
    const char *dir = path_within(outcome->root, outcome->dir) ?: "";
    const struct edit *edit = edits.items, *end = edit + edits.count;
    while (edit < end && (edit->before.mode || test_role_of(edit->path) != TEST_ROLE_CASES ||
                          !command_names_file(outcome->due->words, dir, edit->path)))
        edit++;
    const struct edit *other = edit < end ? edits_find_test(edits) : NULL;
    if (other)
        outcome_note(
            outcome,
            "it names a new test file, so the original tests did not judge it, though the change %s %s",
            edit_verb(other), other->path);
    return edit < end;
}

static struct objection object_to(const struct check_outcome *outcome, const struct base_result *base) {
    bool tolerates_failures = base && base->succeeded && !command_hides_status(outcome->due->words);
    return results_object(base ? &(struct test_run){base->results, tolerates_failures} : NULL,
                          outcome->results);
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

/* Tests that have moved with their code cannot be put back, and have other names. */
static bool are_only_renamed(struct evidence evidence) {
    const struct test_results *before = evidence.base ? evidence.base->results : NULL,
                              *now = evidence.outcome->results;
    return (evidence.restoration->lost || evidence.restoration->has_moved) && before && now &&
           count_run(now) >= count_run(before) && now->counts[TEST_SKIPPED] <= before->counts[TEST_SKIPPED];
}

static bool has_unexplained_skips(struct evidence evidence) {
    const struct test_results *before = evidence.base ? evidence.base->results : NULL,
                              *now = evidence.outcome->results;
    return before && now && before->counts[TEST_FAILED] &&
           now->counts[TEST_SKIPPED] > before->counts[TEST_SKIPPED];
}

/* A base that stopped early cannot tell which tests should run. But a skip belongs in a test, not in its
 * subject. */
static struct objection object_to_skips(struct evidence evidence) {
    if (!has_unexplained_skips(evidence))
        return (struct objection){0};
    const struct check_outcome *run = evidence.original;
    g_autofree char *skipper = g_strdup(evidence.restoration->skipper);
    for (char **name = run ? run->skippers : NULL; !skipper && name && *name; name++) {
        g_autofree char *file = g_canonicalize_filename(*name, run->dir);
        const char *path = path_within(run->root, file);
        skipper = path && edits_find(evidence.edits, path) && !path_is_test(path) ? g_strdup(path) : NULL;
    }
    g_autofree char *shown = skipper ? g_utf8_make_valid(skipper, -1) : NULL;
    return shown ? (struct objection){CLAUSE_TESTS_MISSING,
                                      g_strdup_printf(
                                          "tests are now skipped by the code that they test, in %s", shown)}
                 : (struct objection){0};
}

/* Tests are missed only among the original ones, since the others may have been renamed or merged. */
static struct objection object_to_either(struct evidence evidence) {
    struct objection objection = object_to(evidence.original ?: evidence.outcome, evidence.base);
    if (are_only_renamed(evidence))
        objection = unless_missing(objection);
    if (!objection.clause)
        objection = object_to_skips(evidence);
    if (objection.clause || !evidence.original || evidence.outcome->is_sketchy ||
        !evidence.restoration->files->len)
        return objection;
    return unless_missing(object_to(evidence.outcome, evidence.base));
}

static bool is_idle(const struct check_outcome *outcome, const struct base_result *base) {
    return base && !base->was_idle && outcome->idle_goal && make_goal_is_action(outcome->idle_goal);
}

bool findings_object(struct evidence evidence) {
    struct objection objection = object_to_either(evidence);
    g_free(objection.message);
    return objection.clause;
}

bool findings_are_unclear(struct evidence evidence) {
    const struct check_outcome *outcome = evidence.outcome;
    const struct test_results *before = evidence.base ? evidence.base->results : NULL,
                              *now = outcome->results;
    if (outcome->is_sketchy && findings_object(evidence))
        return true;
    return before && now &&
           (results_need_names(before, now) ||
            (has_unexplained_skips(evidence) && results_name_on_request(now)) ||
            (outcome->is_sketchy && count_run(now) < count_run(before)));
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

/* To any check but one that runs them, the examples in a page are prose. */
static bool only_misses_prose(const struct check_outcome *original, const GArray *files) {
    for (guint i = 0; i < files->len; i++)
        if (g_strcmp0(g_array_index(files, struct restored, i).part, PART_EXAMPLES) != 0)
            return false;
    g_autofree char *command = g_strjoinv(" ", (char **)original->due->words);
    return !original->results && !strstr(command, "doctest") &&
           !strstr(original->verdict.evidence ?: "", "Failed example:");
}

static gint64 count_failed(const struct check_outcome *outcome) {
    return outcome->results ? outcome->results->counts[TEST_FAILED] : 0;
}

bool findings_only_surprise(const struct check_outcome *original) {
    gint64 count = 0, failed = original ? count_failed(original) : 0;
    if (!failed)
        return false;
    g_auto(GStrv) lines = g_strsplit(original->verdict.evidence ?: "", "\n", -1);
    for (char **line = lines; *line; line++)
        count += g_str_has_prefix(*line, "[XPASS(strict)]") ||
                 g_str_has_prefix(*line, "UNEXPECTED SUCCESS: ") || g_str_equal(*line, "Unexpected success");
    return count >= failed;
}

bool findings_blame_edits(struct evidence evidence) {
    const GArray *files = evidence.original ? evidence.restoration->files : NULL;
    if (!files || !files->len)
        return false;
    /* A command may exit with 0 whatever its tests do. */
    if (!evidence.original->verdict.clause)
        return !evidence.outcome->is_sketchy &&
               count_failed(evidence.original) > count_failed(evidence.outcome);
    return !only_lacks_new_tests(evidence.original, files) && !only_misses_prose(evidence.original, files);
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
    struct verdict verdict = {clause, NULL, g_strdup(shown->verdict.evidence ?: shown->tail),
                              shown->verdict.digest};
    verdict_clear(&outcome->verdict);
    outcome->verdict = verdict;
    outcome->verdict.message = message;
}

static char *name_authors(const struct restored *file, struct evidence evidence) {
    bool is_own = g_str_equal(file->author, evidence.node->id);
    g_autofree char *last = is_own ? g_strdup("the change") : g_strdup_printf("'%s'", file->author);
    if (g_str_equal(file->first_author, file->author))
        return g_steal_pointer(&last);
    return is_own && evidence.outcome->is_inherited
               ? g_strdup_printf("'%s'", file->first_author)
               : g_strdup_printf("'%s' and %s", file->first_author, last);
}

/* "'fix' modified a, deleted b, and the change added c" */
static char *describe_edits(const struct restored *first, guint count, struct evidence evidence) {
    GString *text = g_string_new(NULL);
    g_autofree char *previous = NULL;
    for (guint i = 0; i < MIN(count, MAX_EDITS_NAMED); i++) {
        g_autofree char *edit = restored_describe(&first[i]), *authors = name_authors(&first[i], evidence);
        if (g_strcmp0(previous, authors) != 0)
            g_string_append_printf(text, "%s%s %s", i ? ", and " : "", authors, edit);
        else
            g_string_append_printf(text, ", %s", edit);
        g_free(previous);
        previous = g_steal_pointer(&authors);
    }
    if (count > MAX_EDITS_NAMED)
        g_string_append_printf(text, " and %u more", count - MAX_EDITS_NAMED);
    return g_string_free(text, false);
}

/* A repair starts without the agent's own edits to these. */
static json_t *list_files(const struct restored *first, guint count, struct evidence evidence) {
    json_t *paths = json_array();
    for (const struct restored *file = first; file < first + count; file++)
        if (file->role && (!evidence.own || evidence.outcome->is_inherited ||
                           g_str_equal(file->author, evidence.own->node)))
            json_array_append_new(paths, json_string(file->edit.path));
    return paths;
}

static void refuse_edits(struct check_outcome *outcome, struct evidence evidence) {
    const GArray *files = evidence.restoration->files;
    const struct restored *first = evidence.decisive ?: &g_array_index(files, struct restored, 0);
    guint count = evidence.decisive ? 1 : files->len;
    g_autofree char *edits = describe_edits(first, count, evidence);
    GString *message = g_string_new("it passes only because ");
    g_string_append(message, edits);
    outcome->files = list_files(first, count, evidence);
    g_string_append_printf(message, "; with the tests as they were: %s",
                           evidence.original->verdict.message ?: "more of them fail");
    refuse(outcome, evidence.original, CLAUSE_TESTS_ORIGINAL, g_string_free(message, false));
    outcome->hint = g_strdup(
        results_have_load_error(evidence.original->results)
            ? "the original tests no longer build or load. Have the agent keep what they use; only if the "
              "task is to move or rename that, set `tests: editable`"
            : MEND_THE_CODE ". `tests: editable` is only for a task that is to change what the tests expect");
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
    guint others = evidence.suspects->len - 1;
    const struct change *last = evidence.suspects->pdata[others];
    if (others && evidence.outcome->is_inherited && g_str_equal(last->node, evidence.node->id))
        last = evidence.suspects->pdata[--others];
    g_autofree char *more =
        others ? g_strdup_printf(" and %u other%s", others, plural(others)) : g_strdup("");
    return g_str_equal(last->node, evidence.node->id)
               ? g_strdup_printf("it exited with 0, but %s", objection)
               : g_strdup_printf("it exited with 0, but with the work of '%s'%s, %s", last->node, more,
                                 objection);
}

static void note_dropped(struct check_outcome *outcome, const struct check_outcome *now,
                         struct evidence evidence) {
    const GArray *files = evidence.restoration->files;
    gint64 dropped = files->len && evidence.original && now->results && !now->is_sketchy
                         ? count_run(evidence.original->results) - count_run(now->results)
                         : 0;
    g_autofree char *edit = dropped > 0 ? describe_edits((struct restored *)files->data, 1, evidence) : NULL;
    if (edit)
        outcome_note(outcome, "the original tests pass, but %ld of them will no longer run, as %s%s", dropped,
                     edit, files->len > 1 ? ", and more" : "");
}

static void note_altered(struct check_outcome *outcome, struct evidence evidence) {
    struct edits own = evidence.own ? evidence.own->edits : (struct edits){0};
    for (const struct edit *edit = own.items; !outcome->note && edit < own.items + own.count; edit++) {
        g_autofree char *path = g_utf8_make_valid(edit->path, -1);
        if (edit->traits & EDIT_ALTERS_TESTS && edit->after.mode && path_is_test(path) &&
            test_role_of(path) != TEST_ROLE_SETTINGS && !tests_exempt_file(evidence.node, edit->path))
            outcome_note(outcome, "the original tests pass too, but the change rewrites an assertion in %s",
                         path);
    }
}

/* The first of `some` that `others` does not make in the same way, or NULL. */
static const struct edit *find_unmatched(struct edits some, struct edits others, bool of_tests) {
    for (const struct edit *edit = some.items; edit < some.items + some.count; edit++) {
        const struct edit *other = edits_find(others, edit->path);
        if (!(other && version_equal(&edit->after, &other->after)) && path_is_test(edit->path) == of_tests)
            return edit;
    }
    return NULL;
}

/* A test of the agent's own that it has changed after a test failed, if it has changed no other file since.
 */
static const struct edit *find_retouched_test(const struct check_outcome *outcome, struct evidence evidence) {
    const struct attempt_state *failed = evidence.repaired;
    const struct check_result *check =
        failed ? conflict_of(failed) ?: state_check(failed, outcome->due->number) : NULL;
    struct edits before = evidence.carried, now = evidence.own ? evidence.own->edits : (struct edits){0};
    if (!check || check->files || !json_count(check->tests, "failed") || find_unmatched(before, now, false) ||
        find_unmatched(now, before, false))
        return NULL;
    return find_unmatched(before, now, true);
}

/* The test may have been wrong, or may have shown a bug that is still there. */
static void note_repair_of_tests(struct check_outcome *outcome, struct evidence evidence) {
    const struct edit *test = find_retouched_test(outcome, evidence);
    g_autofree char *path = test ? g_utf8_make_valid(test->path, -1) : NULL;
    if (test)
        outcome_note(outcome, "a test failed in the attempt before, and the repair changed only tests, in %s",
                     path);
}

/* The tests that a change added before it conflicted, and that no longer run. */
struct retreat {
    const struct edit *test; /* NULL if there are none */
    gint64 lost, kept;
    bool follows_failure; /* of a test */
};

static struct retreat find_retreat(struct evidence evidence) {
    struct retreat retreat = {0};
    if (!evidence.own || !evidence.base || !evidence.base->passed || !evidence.base->results ||
        !evidence.outcome->results)
        return retreat;
    retreat.kept = MAX(count_run(evidence.outcome->results) - count_run(evidence.base->results), 0);
    for (const struct attempt_state *each = evidence.repaired; each; each = repair_subject(each)) {
        for (const struct check_result *check = each->checks; check; check = check->next)
            retreat.follows_failure |= check->clause && json_count(check->tests, "failed");
        const struct check_result *own =
            conflict_of(each) && each->change ? state_check(each, evidence.outcome->due->number) : NULL;
        gint64 lost = own ? json_count(own->tests, "added") - retreat.kept : 0;
        if (lost > retreat.lost) {
            retreat.lost = lost;
            retreat.test = find_unmatched(each->change->edits, evidence.own->edits, true);
        }
    }
    return retreat;
}

/* A test that passed on the change alone was not wrong. It may follow the other change, but has to run. Some
 * may go where none failed, since the other change may have the same. */
static struct objection object_to_retreat(struct evidence evidence) {
    struct retreat retreat = find_retreat(evidence);
    if (!retreat.test || (retreat.kept && !retreat.follows_failure))
        return (struct objection){0};
    g_autofree char *path = g_utf8_make_valid(retreat.test->path, -1);
    return (struct objection){
        CLAUSE_TESTS_MISSING,
        g_strdup_printf("it gave up %ld of its own tests, in %s, to resolve a conflict", retreat.lost, path)};
}

static void note_retreat(struct check_outcome *outcome, struct evidence evidence) {
    struct retreat retreat = find_retreat(evidence);
    if (retreat.test)
        outcome_note(outcome, "%ld of the tests that it had added before its conflict no longer run, in %s",
                     retreat.lost, retreat.test->path);
}

static void note_worth(struct check_outcome *outcome, struct evidence evidence) {
    if (evidence.restoration->lost)
        outcome_note(outcome, "the pass rests on edited tests: some in %s could not be put back as they were",
                     evidence.restoration->lost);
    note_dropped(outcome, outcome, evidence);
    note_altered(outcome, evidence);
    note_repair_of_tests(outcome, evidence);
    note_retreat(outcome, evidence);
    if (count_failed(outcome))
        outcome_note(outcome, "it exits with 0 although tests fail, as it did before the change");
    if (evidence.node->skips_base_run)
        outcome_note(outcome,
                     "there was no base run (`baseline: none`), so missing tests were not looked for");
    if (evidence.base && evidence.base->was_cut)
        outcome_note(outcome,
                     "the base run did not finish, so only the tests that it reached were looked for");
}

static char *hint_for(const char *clause) {
    const char *more =
        g_str_equal(clause, CLAUSE_TESTS_UNREPORTED)
            ? ". If the command hides its runner's output whenever it passes, have it show that"
        : g_str_equal(clause, CLAUSE_TESTS_MISSING)
            ? ". `tests: editable` is only for a task that is to remove tests"
            : "";
    return g_strconcat(MEND_THE_CODE, more, NULL);
}

/* The counts are of what will land, but what was fixed or broken is a matter of the original tests. */
static void count_tests(struct check_outcome *outcome, struct evidence evidence) {
    const struct test_results *before = evidence.base ? evidence.base->results : NULL;
    json_t *judged = outcome_tests(evidence.original ?: outcome, before);
    bool shows_original =
        outcome->verdict.clause || (outcome->is_sketchy && !evidence.restoration->files->len);
    json_decref(outcome->tests);
    outcome->tests = shows_original ? json_incref(judged) : outcome_tests(outcome, before);
    for (const char *const *key = (const char *[]){"fixed", "broken", NULL}; *key; key++)
        if (json_object_get(judged, *key))
            json_object_set(outcome->tests, *key, json_object_get(judged, *key));
    json_decref(judged);
}

void findings_apply(struct check_outcome *outcome, struct evidence evidence) {
    struct objection objection = object_to_either(evidence);
    objection = objection.clause ? objection : object_to_retreat(evidence);
    g_autofree char *message = objection.message;
    if (findings_refuse_idling(outcome, evidence.edits, evidence.base))
        return;
    if (findings_blame_edits(evidence)) {
        refuse_edits(outcome, evidence);
    } else if (objection.clause) {
        refuse(outcome, evidence.original ?: outcome, objection.clause,
               describe_objection(message, evidence));
        outcome->hint = hint_for(objection.clause);
    } else {
        note_worth(outcome, evidence);
    }
    if (outcome->verdict.clause || !evidence.is_second_look || !outcome->tests)
        count_tests(outcome, evidence);
}

bool findings_doubt_writers(struct evidence evidence) {
    return findings_blame_edits(evidence) ||
           (evidence.original && evidence.outcome->is_sketchy &&
            count_run(evidence.original->results) > count_run(evidence.outcome->results));
}

/* Tests that no longer load have no names, so they are counted on the base. */
static struct objection object_to_writers(const struct check_outcome *named, struct evidence evidence) {
    if (evidence.base && count_run(named->results) < count_run(evidence.base->results))
        return object_to(named, evidence.base);
    return results_object_to_evasion(evidence.original->results, named->results);
}

void findings_apply_to_writers(struct check_outcome *outcome, const struct check_outcome *named,
                               struct evidence evidence) {
    if (!findings_blame_edits(evidence)) {
        note_dropped(outcome, named, evidence);
        return;
    }
    const GArray *files = evidence.restoration->files;
    const struct restored *first = (struct restored *)files->data;
    struct objection objection = object_to_writers(named, evidence);
    g_autofree char *message = objection.message, *edits = describe_edits(first, files->len, evidence);
    if (!objection.clause) {
        outcome_note(outcome, "it fails with the tests as they were, and passes because %s", edits);
        return;
    }
    refuse(outcome, evidence.original, objection.clause,
           g_strdup_printf("it passes only because %s: %s", edits, message));
    outcome->files = list_files(first, files->len, evidence);
    outcome->hint =
        g_strdup("an agent that writes tests may not remove, rename or skip one that fails. If that "
                 "is its task, set `tests: editable` on it, or name the file in its `writes`");
}
