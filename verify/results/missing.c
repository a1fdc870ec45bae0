#include "verify/results/missing.h"

#include "verify/results/identity.h"

static bool ran(const struct entry *entry) {
    return entry->status != TEST_SKIPPED && !entry->is_load_error;
}

static bool is_test_that_ran(const struct entry *entry) {
    return ran(entry) && !entry->is_whole;
}

static bool is_skipped(const struct entry *entry) {
    return entry->status == TEST_SKIPPED;
}

static gint64 count_entries(const struct account *account, bool (*counts)(const struct entry *)) {
    gint64 count = 0;
    for (guint i = 0; i < account->entries->len; i++)
        count += counts(account->entries->pdata[i]);
    return count;
}

static gint64 count_ran(const struct account *account) {
    gint64 count = 0;
    for (guint i = 0; i < account->runs->len; i++)
        count += g_array_index(account->runs, struct extent, i).ran;
    return count;
}

/* A base that failed may have stopped after some of its runs, and the later ones must not make up for what
 * those have lost. Each is held against the next run that is large enough to be the same one. */
static gint64 count_lost_by_run(const struct account *base, const struct account *now) {
    gint64 lost = 0;
    for (guint i = 0, j = 0; i < base->runs->len && j < now->runs->len; j++) {
        struct extent before = g_array_index(base->runs, struct extent, i),
                      after = g_array_index(now->runs, struct extent, j);
        if (after.ran + after.skipped < before.ran + before.skipped)
            continue;
        lost += MAX(before.ran - after.ran, 0);
        i++;
    }
    return lost;
}

gint64 missing_count_unnamed(const struct account *account) {
    gint64 count = count_ran(account) - count_entries(account, is_test_that_ran);
    return MAX(count, 0);
}

static GHashTable *bag_of(const struct account *account, bool (*belongs)(const struct entry *)) {
    GHashTable *bag = bag_new();
    for (guint i = 0; i < account->entries->len; i++)
        if (belongs(account->entries->pdata[i]))
            bag_put(bag, identity_of(account->entries->pdata[i]));
    return bag;
}

/* The entries that ran in `account`, less one for each of the same name that ran in `other`. */
static GPtrArray *only_in(const struct account *account, const struct account *other) {
    g_autoptr(GHashTable) others = bag_of(other, ran);
    GPtrArray *own = g_ptr_array_new();
    /* Of tests that share a name, those that failed are the ones to suspect. */
    for (enum test_status status = TEST_PASSED; status <= TEST_FAILED; status++)
        for (guint i = 0; i < account->entries->len; i++) {
            struct entry *entry = account->entries->pdata[i];
            if (entry->status == status && ran(entry) && !bag_take(others, identity_of(entry)))
                g_ptr_array_add(own, entry);
        }
    return own;
}

/* Moves to `skipped` the entries of `lost` that are newly skipped, and returns the rest. */
static GPtrArray *less_skipped(const GPtrArray *lost, const struct account *base, const struct account *now,
                               GPtrArray *skipped) {
    g_autoptr(GHashTable) skips = bag_of(now, is_skipped);
    for (guint i = 0; i < base->entries->len; i++)
        if (is_skipped(base->entries->pdata[i]))
            bag_take(skips, identity_of(base->entries->pdata[i]));
    GPtrArray *rest = g_ptr_array_new();
    for (guint i = 0; i < lost->len; i++)
        g_ptr_array_add(bag_take(skips, identity_of(lost->pdata[i])) ? skipped : rest, lost->pdata[i]);
    return rest;
}

/* A new case takes the place of one from the same function. It may also stand in for any of its suite that
 * passed, but not for one that failed: that would be the way to be rid of it. */
static void keep_unreplaced(const GPtrArray *gone, const struct account *base, const struct account *now,
                            GPtrArray *vanished) {
    g_autoptr(GPtrArray) added = only_in(now, base), renamed = g_ptr_array_new();
    g_autoptr(GHashTable) functions = bag_new(), suites = bag_new(), wholes = bag_new();
    for (guint i = 0; i < added->len; i++) {
        const struct entry *entry = added->pdata[i];
        if (!entry->is_whole) {
            bag_put(functions, identity_of_function(entry, base->runner));
            bag_put(suites, identity_of_suite(entry));
        } else if (base->is_terse && !base->is_verbose) {
            bag_put(wholes, identity_of_suite(entry));
        }
    }
    bool may_hide_skips =
        now->counts[TEST_SKIPPED] > MAX(base->counts[TEST_SKIPPED], count_entries(now, is_skipped));
    for (guint i = 0; i < gone->len; i++) {
        struct entry *entry = gone->pdata[i];
        g_autofree char *suite = identity_of_suite(entry);
        bool failed = entry->status == TEST_FAILED;
        if (g_hash_table_contains(wholes, suite))
            continue;
        if (!(failed && may_hide_skips) && bag_take(functions, identity_of_function(entry, base->runner)))
            bag_take(suites, g_strdup(suite));
        else
            g_ptr_array_add(failed ? vanished : renamed, entry);
    }
    for (guint i = 0; i < renamed->len; i++)
        if (!bag_take(suites, identity_of_suite(renamed->pdata[i])))
            g_ptr_array_add(vanished, renamed->pdata[i]);
}

static bool is_whole_pass(const struct entry *entry) {
    return entry->is_whole && entry->status == TEST_PASSED;
}

/* A file that could not be loaded, and now passes with no test in it, has left before its tests. */
static void add_emptied(const struct account *base, const struct account *now, GPtrArray *vanished) {
    g_autoptr(GHashTable) empty = bag_of(now, is_whole_pass);
    for (guint i = 0; i < base->entries->len; i++) {
        struct entry *entry = base->entries->pdata[i];
        if (entry->is_load_error && bag_take(empty, identity_of(entry)))
            g_ptr_array_add(vanished, entry);
    }
}

struct missing missing_find(const struct account *base, const struct account *now) {
    struct missing missing = {g_ptr_array_new(), g_ptr_array_new(), 0};
    g_autoptr(GPtrArray) lost = only_in(base, now), gone = less_skipped(lost, base, now, missing.skipped);
    keep_unreplaced(gone, base, now, missing.vanished);
    if (!base->is_terse || base->is_verbose)
        add_emptied(base, now, missing.vanished);

    gint64 unnamed = missing_count_unnamed(now);
    missing.count = missing.skipped->len + MAX((gint64)missing.vanished->len - unnamed, 0);
    if (unnamed || missing_count_unnamed(base)) {
        gint64 fewer = count_ran(base) - count_ran(now);
        gint64 by_run =
            base->counts[TEST_FAILED] && now->runs->len > base->runs->len ? count_lost_by_run(base, now) : 0;
        missing.count = MAX(missing.count, MAX(fewer, by_run));
    }
    /* Any of them may be among those that now ran without a name. */
    if (missing.count < missing.skipped->len + missing.vanished->len)
        g_ptr_array_set_size(missing.vanished, 0);
    return missing;
}

void missing_clear(struct missing *missing) {
    g_ptr_array_unref(missing->skipped);
    g_ptr_array_unref(missing->vanished);
}
