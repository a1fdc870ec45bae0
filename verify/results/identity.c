#include "verify/results/identity.h"

#include <string.h>

static char *without(const char *pattern, const char *text) {
    return g_string_free(
        regex_remove_all(regex_constant(pattern), (struct subject){text, strlen(text), false}), false);
}

static char *steady(const char *suite, const char *name) {
    static const char unsteady[] =
        "(?<![\\w./])(?:/[^/\\s]++(?=/))++/" /* the folders of an absolute path */
        "| ?\\(line \\d+\\)|\\b0x[0-9a-f]{6,}|(?<![\\w.])\\d++(?:\\.\\d++)? ?m?s\\b";
    g_autofree char *joined = g_strconcat(suite ?: "", "\n", name, NULL);
    return without(unsteady, joined);
}

char *identity_of(const struct entry *entry) {
    const char *name = entry->alias ?: entry->name, *slash = entry->is_whole ? strrchr(name, '/') : NULL;
    return steady(entry->suite, slash ? slash + 1 : name);
}

char *identity_of_suite(const struct entry *entry) {
    return steady(entry->suite, "");
}

char *identity_of_function(const struct entry *entry, const struct runner *runner) {
    g_autofree char *function = runner->data ? without(runner->data, entry->name) : NULL;
    return steady(entry->suite, function ?: "");
}

const struct account *identity_find_account(const struct test_results *results, const struct account *like) {
    const struct account *namesake = NULL;
    for (guint i = 0; results && i < results->accounts->len; i++) {
        const struct account *account = results->accounts->pdata[i];
        if (account->runner == like->runner)
            return account;
        namesake = g_str_equal(account->label, like->label) ? account : namesake;
    }
    return namesake;
}

GHashTable *bag_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void bag_put(GHashTable *bag, char *key) {
    g_hash_table_insert(bag, key, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(bag, key)) + 1));
}

bool bag_take(GHashTable *bag, char *key) {
    gsize count = GPOINTER_TO_SIZE(g_hash_table_lookup(bag, key));
    if (count)
        g_hash_table_insert(bag, key, GSIZE_TO_POINTER(count - 1));
    else
        g_free(key);
    return count;
}

static bool is_failure(const struct entry *entry) {
    return entry->status == TEST_FAILED && !entry->is_heading;
}

GPtrArray *identity_failures_not_in(const struct account *account, const struct account *other) {
    g_autoptr(GHashTable) known = bag_new();
    for (guint i = 0; other && i < other->entries->len; i++)
        if (is_failure(other->entries->pdata[i]))
            bag_put(known, identity_of(other->entries->pdata[i]));
    GPtrArray *failures = g_ptr_array_new();
    for (guint i = 0; i < account->entries->len; i++) {
        struct entry *entry = account->entries->pdata[i];
        if (is_failure(entry) && !bag_take(known, identity_of(entry)))
            g_ptr_array_add(failures, entry);
    }
    return failures;
}

gint64 identity_count_failures_not_in(const struct account *account, const struct account *other) {
    g_autoptr(GPtrArray) own = identity_failures_not_in(account, other);
    if (!other)
        return account->counts[TEST_FAILED];
    g_autoptr(GPtrArray) named = identity_failures_not_in(other, NULL);
    gint64 unnamed = MAX(other->counts[TEST_FAILED] - named->len, 0);
    g_autoptr(GPtrArray) own_named = identity_failures_not_in(account, NULL);
    /* Where the names are all there, a test that failed twice over is still one test. */
    gint64 by_count = own_named->len && named->len && (account->has_repeats || other->has_repeats)
                          ? 0
                          : account->counts[TEST_FAILED] - other->counts[TEST_FAILED];
    return MAX(MAX((gint64)own->len - (other->has_repeats ? 0 : unnamed), by_count), 0);
}
