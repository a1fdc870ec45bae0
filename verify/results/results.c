#include "verify/results/account.h"

#include <string.h>

struct entry *entry_new(const char *name, enum test_status status) {
    struct entry *entry = g_new(struct entry, 1);
    *entry = (struct entry){.name = g_strdup(name), .status = status};
    return entry;
}

void entry_free(void *data) {
    struct entry *entry = data;
    g_free(entry->name);
    g_free(entry->file);
    g_free(entry->message);
    g_free(entry->suite);
    g_free(entry->alias);
    g_free(entry);
}

void entry_explain(struct entry *entry, const char *text) {
    if (!entry || entry->message || !text)
        return;
    text += strspn(text, " \t\r\n");
    if (*text)
        entry->message = g_strchomp(g_strndup(text, strcspn(text, "\r\n")));
}

static bool is_foreign(const char *file) {
    return regex_constant_matches(
        "(?:site|dist)-packages/|node_modules/|/lib/(?:python|pypy)\\d|^(?:node:|<)|"
        "^/rustc/|/\\.cargo/|/pkg/mod/|/src/(?:runtime|testing|reflect)/\\w+\\.(?:go|s)$",
        file);
}

void entry_locate(struct entry *entry, const char *file, const char *line, enum frame_order order) {
    if (!entry || !file || !*file)
        return;
    if (entry->file && (is_foreign(file) || (order == INNERMOST_FIRST && !is_foreign(entry->file))))
        return;
    g_free(entry->file);
    entry->file = g_strdup(g_str_has_prefix(file, "file://") ? file + strlen("file://") : file);
    gint64 number = line ? g_ascii_strtoll(line, NULL, 10) : 0;
    entry->line = number > 0 && number <= G_MAXINT ? (int)number : 0;
}

void entry_locate_in(struct entry *entry, const char *frame) {
    static const char place[] = "(?|\\(([^()]+\\.\\w+):(\\d+)(?::\\d+)?\\)|"
                                "^\\s*(?:at (?:async )?)?([^\\s()][^()]*?\\.\\w+):(\\d+)(?::|$))";
    struct subject groups[REGEX_GROUPS];
    if (!entry ||
        !regex_capture(regex_constant(place), (struct subject){frame, strlen(frame), false}, groups))
        return;
    g_autofree char *file = g_strndup(groups[1].bytes, groups[1].size);
    entry_locate(entry, file, groups[2].bytes, INNERMOST_FIRST);
}

void entry_take_place(struct entry *entry, struct entry *found) {
    if (!found->file)
        return;
    g_free(entry->file);
    entry->file = g_steal_pointer(&found->file);
    entry->line = found->line;
}

bool entry_names_script(const char *title) {
    return regex_constant_matches("^(?:/[^>]*|\\S+)\\.[cm]?[jt]sx?$", title);
}

struct account *account_new(const struct runner *runner) {
    struct account *account = g_new(struct account, 1);
    *account = (struct account){.runner = runner,
                                .label = runner->name,
                                .runs = g_array_new(false, false, sizeof(struct extent)),
                                .entries = g_ptr_array_new_with_free_func(entry_free)};
    return account;
}

void account_free(void *data) {
    struct account *account = data;
    g_ptr_array_unref(account->entries);
    g_array_unref(account->runs);
    g_free(account);
}

void account_add_run(struct account *account, GPtrArray *entries, const gint64 *counts, gint64 repeats) {
    gint64 named[TEST_STATUSES] = {0}, no_tests = 0;
    gsize count;
    g_autofree struct entry **taken = (struct entry **)g_ptr_array_steal(entries, &count);
    for (gsize i = 0; i < count; i++) {
        struct entry *entry = taken[i];
        entry->is_heading |= entry->is_open;
        /* The totals have the last word: the runner may have tried the test again. */
        if (counts && !counts[TEST_FAILED] && entry->status == TEST_FAILED && !entry->is_heading) {
            entry_free(entry);
            continue;
        }
        named[entry->status] += !entry->is_heading;
        no_tests += entry->status != TEST_SKIPPED && (entry->is_load_error || entry->is_whole);
        g_ptr_array_add(account->entries, entry);
    }
    counts = counts ?: named;
    for (int status = 0; status < TEST_STATUSES; status++)
        account->counts[status] += counts[status];
    struct extent run = {MAX(counts[TEST_PASSED] + counts[TEST_FAILED] - repeats - no_tests, 0),
                         counts[TEST_SKIPPED]};
    g_array_append_val(account->runs, run);
    account->has_repeats |= repeats > 0;
    account->is_seen = true;
}

static void add_account(struct test_results *results, const struct account *account) {
    for (int status = 0; status < TEST_STATUSES; status++)
        results->counts[status] += account->counts[status];
    for (guint i = 0; i < account->entries->len; i++) {
        const struct entry *entry = account->entries->pdata[i];
        struct test_case shown = {.name = entry->name, .status = entry->status};
        if (entry->status == TEST_FAILED)
            shown = (struct test_case){entry->name, TEST_FAILED, entry->is_load_error,
                                       entry->file, entry->line, entry->message};
        if (!entry->is_heading)
            g_array_append_val(results->cases, shown);
    }
}

struct test_results *results_new(GPtrArray *accounts) {
    g_ptr_array_set_free_func(accounts, account_free);
    for (guint i = accounts->len; i--;)
        if (!((struct account *)accounts->pdata[i])->is_seen)
            g_ptr_array_remove_index(accounts, i);
    if (!accounts->len) {
        g_ptr_array_unref(accounts);
        return NULL;
    }
    struct test_results *results = g_atomic_rc_box_new0(struct test_results);
    results->accounts = accounts;
    results->cases = g_array_new(false, false, sizeof(struct test_case));
    for (guint i = 0; i < accounts->len; i++)
        add_account(results, accounts->pdata[i]);
    return results;
}

struct test_results *results_ref(struct test_results *results) {
    return results ? g_atomic_rc_box_acquire(results) : NULL;
}

static void clear_results(void *data) {
    struct test_results *results = data;
    g_array_unref(results->cases);
    g_ptr_array_unref(results->accounts);
}

void results_unref(struct test_results *results) {
    if (results)
        g_atomic_rc_box_release_full(results, clear_results);
}

bool results_found_no_tests(const struct test_results *results) {
    for (guint i = 0; i < results->accounts->len; i++)
        if (((struct account *)results->accounts->pdata[i])->unfinished)
            return false;
    return !results->counts[TEST_PASSED] && !results->counts[TEST_FAILED] && !results->counts[TEST_SKIPPED];
}

bool results_are_of_a_build(const struct test_results *results) {
    for (guint i = 0; i < results->accounts->len; i++)
        if (!((struct account *)results->accounts->pdata[i])->runner->is_build_tool)
            return false;
    return results_found_no_tests(results);
}

bool results_have_load_error(const struct test_results *results) {
    for (guint i = 0; results && i < results->cases->len; i++)
        if (g_array_index(results->cases, struct test_case, i).is_load_error)
            return true;
    return false;
}

bool results_name_on_request(const struct test_results *results) {
    for (guint i = 0; i < results->accounts->len; i++)
        if (((struct account *)results->accounts->pdata[i])->runner->names_on_request)
            return true;
    return false;
}
