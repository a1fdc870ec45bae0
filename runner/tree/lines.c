#include "runner/tree/lines.h"

#include "runner/store/files.h"

#include <string.h>

/* A set of lines takes many times their size, so larger files are only compared whole. */
enum { LARGEST_SPLIT = 16 << 20 };

static GHashTable *lines_of(GBytes *content) {
    GHashTable *lines =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    struct subject text = files_subject(content);
    for (const char *at = text.bytes, *end = at + text.size; at < end;) {
        const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
        g_hash_table_add(lines,
                         g_bytes_new_static(at, (size_t)(stop - at) - (stop > at && stop[-1] == '\r')));
        at = stop + 1;
    }
    return lines;
}

struct tally {
    guint all, found;
};

/* Counts the lines of `some` that `others` lacks, and how many of them are in `last`. */
static struct tally count_extra(GHashTable *some, GHashTable *others, GHashTable *last) {
    struct tally tally = {0};
    GHashTableIter lines;
    g_hash_table_iter_init(&lines, some);
    for (void *line; g_hash_table_iter_next(&lines, &line, NULL);) {
        bool is_extra = !g_hash_table_contains(others, line);
        tally.all += is_extra;
        tally.found += is_extra && g_hash_table_contains(last, line);
    }
    return tally;
}

bool lines_are_same(GBytes *a, GBytes *b) {
    return a && b ? g_bytes_equal(a, b) : a == b;
}

static bool are_too_large(GBytes *first, GBytes *edited, GBytes *last) {
    return MAX(files_subject(first).size, MAX(files_subject(edited).size, files_subject(last).size)) >
           LARGEST_SPLIT;
}

static struct tally count_lacking(GBytes *some, GBytes *others, GBytes *last) {
    g_autoptr(GHashTable) own = lines_of(some);
    g_autoptr(GHashTable) known = lines_of(others);
    g_autoptr(GHashTable) left = lines_of(last);
    return count_extra(own, known, left);
}

bool lines_lose_added(GBytes *first, GBytes *edited, GBytes *last) {
    if (lines_are_same(first, edited) || lines_are_same(edited, last))
        return false;
    struct subject old = files_subject(edited), new = files_subject(last);
    if (are_too_large(first, edited, last))
        return new.size < old.size || memcmp(old.bytes, new.bytes, old.size) != 0;
    struct tally added = count_lacking(edited, first, last);
    return 2 * added.found < added.all;
}

bool lines_undo_edit(GBytes *first, GBytes *edited, GBytes *last) {
    if (lines_are_same(first, edited) || lines_are_same(first, last))
        return !lines_are_same(first, edited);
    if (are_too_large(first, edited, last))
        return false;
    struct tally added = count_lacking(edited, first, last);
    if (added.all)
        return 2 * added.found < added.all;
    struct tally removed = count_lacking(first, edited, last);
    return removed.all && removed.found == removed.all;
}

bool lines_lose_match(GBytes *first, GBytes *last, const char *pattern) {
    if (are_too_large(first, last, NULL))
        return !lines_are_same(first, last);
    g_autoptr(GHashTable) before = lines_of(first), after = lines_of(last);
    GHashTableIter lines;
    g_hash_table_iter_init(&lines, before);
    for (void *line; g_hash_table_iter_next(&lines, &line, NULL);)
        if (!g_hash_table_contains(after, line) &&
            regex_search(regex_constant(pattern), files_subject(line), NULL) == REGEX_MATCH)
            return true;
    return false;
}

int lines_likeness(GBytes *a, GBytes *b) {
    if (lines_are_same(a, b) || are_too_large(a, b, NULL))
        return lines_are_same(a, b) ? 100 : 0;
    g_autoptr(GHashTable) first = lines_of(a);
    g_autoptr(GHashTable) second = lines_of(b);
    g_autoptr(GHashTable) none = lines_of(NULL);
    struct tally shared = count_extra(first, none, second);
    return (int)(99 * (guint64)shared.found / MAX(MAX(shared.all, g_hash_table_size(second)), 1));
}
