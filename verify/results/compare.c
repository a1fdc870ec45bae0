#include "verify/results/compare.h"

#include "spec/event/outcome.h"
#include "spec/text/text.h"
#include "verify/results/identity.h"
#include "verify/results/missing.h"

enum { NAMES_SHOWN = 3, NAME_LIMIT = 120 };

/* Ends a message with the names of `entries`, which are among `count` tests. */
static struct objection naming(const char *clause, char *opening, const GPtrArray *entries, gint64 count) {
    GString *message = g_string_new(opening);
    g_free(opening);
    guint shown = MIN(entries->len, NAMES_SHOWN);
    for (guint i = 0; i < shown; i++) {
        g_autofree char *name = text_one_line(((struct entry *)entries->pdata[i])->name, NAME_LIMIT);
        g_string_append_printf(message, "%s%s", i ? ", " : ": ", name);
    }
    if (shown && count > shown)
        g_string_append_printf(message, " and %" G_GINT64_FORMAT " more", count - shown);
    return (struct objection){clause, g_string_free(message, false)};
}

static struct objection object_to_failures(const struct account *now, const struct account *excuse) {
    gint64 count = identity_count_failures_not_in(now, excuse);
    if (!count)
        return (struct objection){0};
    g_autoptr(GPtrArray) failures = identity_failures_not_in(now, excuse);
    return naming(
        CLAUSE_TESTS_FAILED,
        g_strdup_printf("%s reported %" G_GINT64_FORMAT " failed test%s", now->label, count, plural(count)),
        failures, count);
}

static struct objection object_to_cut_off(const struct account *now, const struct account *excuse) {
    if (now->unfinished <= (excuse ? excuse->unfinished : 0))
        return (struct objection){0};
    return (struct objection){CLAUSE_TESTS_UNREPORTED,
                              g_strdup_printf("%s ended without reporting on all its tests", now->label)};
}

static struct objection object_to_silence(const struct account *base, const struct account *now) {
    bool reported = base->counts[TEST_PASSED] || base->counts[TEST_FAILED] || base->counts[TEST_SKIPPED] ||
                    base->unfinished;
    if (now || !reported || base->is_mute_on_success)
        return (struct objection){0};
    return (struct objection){
        CLAUSE_TESTS_UNREPORTED,
        g_strdup_printf("%s reported on its tests before, and now reports nothing", base->label)};
}

/* Leaves out the headings, unless there is nothing else to name. */
static void append_tests(GPtrArray *tests, const GPtrArray *entries, gint64 *count) {
    guint before = tests->len;
    for (guint i = 0; i < entries->len; i++)
        if (!((struct entry *)entries->pdata[i])->is_heading)
            g_ptr_array_add(tests, entries->pdata[i]);
    if (tests->len == before)
        g_ptr_array_extend(tests, (GPtrArray *)entries, NULL, NULL);
    *count -= entries->len - (tests->len - before);
}

static struct objection object_to_missing(const struct account *base, const struct account *now) {
    if (!now)
        return (struct objection){0};
    struct missing missing = missing_find(base, now);
    gint64 count = missing.count, more_skips = now->counts[TEST_SKIPPED] - base->counts[TEST_SKIPPED];
    const char *state = count == missing.skipped->len || more_skips >= count ? "skipped"
                        : missing.skipped->len || more_skips > 0             ? "missing or skipped"
                                                                             : "missing";
    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    append_tests(tests, missing.skipped, &count);
    append_tests(tests, missing.vanished, &count);
    missing_clear(&missing);
    if (count > 0)
        return naming(CLAUSE_TESTS_MISSING,
                      g_strdup_printf("%" G_GINT64_FORMAT " test%s that ran before %s now %s", count,
                                      plural(count), count == 1 ? "is" : "are", state),
                      tests, count);
    bool was_broken = base->counts[TEST_FAILED] || (base->unfinished && !now->unfinished);
    if (!was_broken || now->counts[TEST_PASSED] || now->counts[TEST_FAILED])
        return (struct objection){0};
    g_autoptr(GPtrArray) failures = identity_failures_not_in(base, NULL);
    return naming(CLAUSE_TESTS_MISSING,
                  g_strdup_printf("%s now runs no test, where it failed before", base->label), failures,
                  failures->len);
}

/* Puts `object` to each account in `results` and the same runner's in `other`. Either may be NULL. The first
 * objection stands. */
static void find_objection(const struct test_results *results, const struct test_results *other,
                           struct objection (*object)(const struct account *, const struct account *),
                           struct objection *found) {
    for (guint i = 0; results && !found->clause && i < results->accounts->len; i++)
        *found =
            object(results->accounts->pdata[i], identity_find_account(other, results->accounts->pdata[i]));
}

struct objection results_object(const struct test_run *base, const struct test_results *now) {
    const struct test_results *before = base ? base->results : NULL;
    const struct test_results *excuse = base && base->succeeded ? before : NULL;
    struct objection found = {0};
    find_objection(now, excuse, object_to_failures, &found);
    find_objection(now, excuse, object_to_cut_off, &found);
    find_objection(before, now, object_to_silence, &found);
    find_objection(before, now, object_to_missing, &found);
    return found;
}

static bool has_failure(const GPtrArray *entries) {
    for (guint i = 0; i < entries->len; i++)
        if (((const struct entry *)entries->pdata[i])->status == TEST_FAILED)
            return true;
    return false;
}

static struct objection object_to_evasion(const struct account *before, const struct account *now) {
    if (!before->counts[TEST_FAILED])
        return (struct objection){0};
    if (!now)
        return object_to_silence(before, now);
    struct missing missing = missing_find(before, now);
    bool may_be_failures = has_failure(missing.skipped) || has_failure(missing.vanished) ||
                           missing_count_unnamed(now) ||
                           !(now->counts[TEST_PASSED] + now->counts[TEST_FAILED]);
    missing_clear(&missing);
    return may_be_failures ? object_to_missing(before, now) : (struct objection){0};
}

struct objection results_object_to_evasion(const struct test_results *before,
                                           const struct test_results *now) {
    struct objection found = {0};
    find_objection(before, now, object_to_evasion, &found);
    return found;
}

bool results_need_names(const struct test_results *base, const struct test_results *now) {
    for (guint i = 0; base && now && i < now->accounts->len; i++) {
        const struct account *after = now->accounts->pdata[i], *before = identity_find_account(base, after);
        if (!before || !after->runner->names_on_request || !after->counts[TEST_SKIPPED] ||
            !missing_count_unnamed(after))
            continue;
        g_autoptr(GPtrArray) failures = identity_failures_not_in(before, after);
        for (guint j = 0; j < failures->len; j++)
            if (!((struct entry *)failures->pdata[j])->is_load_error)
                return true;
    }
    return false;
}
