/* Lists of globs, with their exclusions. */
#include "spec/text/glob.h"

#include <string.h>

struct glob_item globs_item(struct globs globs, int index) {
    const char *text = globs.items[index];
    bool excludes = *text == *GLOB_EXCLUDES, is_implied = text[excludes] == *GLOB_IMPLIED;
    return (struct glob_item){text + excludes + is_implied, excludes, is_implied};
}

bool globs_lists(struct globs globs, int index) {
    struct glob_item item = globs_item(globs, index);
    return !item.excludes && !item.is_implied;
}

const char *glob_item_text(struct arena *arena, struct glob_item item) {
    return arena_take(arena,
                      g_strconcat(item.excludes ? GLOB_EXCLUDES : "", item.is_implied ? GLOB_IMPLIED : "",
                                  *item.pattern == *GLOB_EXCLUDES ? "\\" : "", item.pattern, NULL));
}

static void append_kind(struct globs *to, struct globs from, bool excludes, bool is_implied) {
    for (int i = 0; i < from.count; i++)
        if (globs_item(from, i).excludes == excludes && globs_item(from, i).is_implied == is_implied)
            to->items[to->count++] = from.items[i];
}

static void append_all(struct globs *to, struct globs from, bool excludes) {
    append_kind(to, from, excludes, false);
    append_kind(to, from, excludes, true);
}

struct globs globs_assemble(struct arena *arena, const GPtrArray *items, struct globs outer) {
    struct globs own = {(const char **)items->pdata, (int)items->len};
    struct globs all = {ARENA_NEW(arena, const char *, items->len + (size_t)outer.count), 0};
    append_all(&all, own, false);
    if (own.count && !all.count)
        append_all(&all, outer, false);
    if (all.count) {
        append_all(&all, own, true);
        append_all(&all, outer, true);
    }
    return all;
}

struct globs globs_exclusions(struct globs globs) {
    while (globs.count && !globs_item(globs, globs.count - 1).excludes)
        globs.count--;
    while (globs.count && !globs_item(globs, 0).excludes)
        globs = (struct globs){globs.items + 1, globs.count - 1};
    return globs;
}

static struct globs globs_after(struct globs globs, int index) {
    return (struct globs){globs.items + index + 1, globs.count - index - 1};
}

struct globs globs_select(struct arena *arena, struct globs globs, int index) {
    g_autofree const char **items = g_new(const char *, globs.count - index);
    struct globs chosen = {items, 1};
    items[0] = globs.items[index];
    append_all(&chosen, globs_after(globs, index), true);
    return (struct globs){arena_copy(arena, items, (size_t)chosen.count * sizeof *items), chosen.count};
}

typedef bool glob_test(const char *pattern, const char *subject);

static bool any_exclusion(struct globs globs, glob_test *test, const char *subject) {
    for (int i = 0; i < globs.count; i++)
        if (globs_item(globs, i).excludes && test(globs_item(globs, i).pattern, subject))
            return true;
    return false;
}

bool globs_exclude(struct globs globs, const char *path) {
    return any_exclusion(globs, glob_matches, path);
}

bool globs_exclude_all(struct globs globs, const char *glob) {
    return any_exclusion(globs, glob_covers, glob);
}

static const char *find(struct globs globs, glob_test *includes, glob_test *excludes, const char *subject) {
    for (int i = 0; i < globs.count; i++) {
        struct glob_item item = globs_item(globs, i);
        if (!item.excludes && includes(item.pattern, subject) &&
            !any_exclusion(globs_after(globs, i), excludes, subject))
            return item.pattern;
    }
    return NULL;
}

const char *globs_match(struct globs globs, const char *path) {
    return find(globs, glob_matches, glob_matches, path);
}

static bool names(const char *pattern, const char *path) {
    g_autofree char *named = glob_named_path(pattern);
    return g_strcmp0(named, path) == 0;
}

bool globs_name(struct globs globs, const char *path) {
    return find(globs, names, glob_matches, path);
}

bool globs_cover(struct globs globs, const char *glob) {
    return find(globs, glob_covers, glob_covers, glob);
}

/* A file that is called `{a,b}` is too rare to make the nodes that list alternatives take turns. */
static bool may_be_written(struct glob_item item) {
    return !item.excludes && !(item.is_implied && strchr(item.pattern, ',') && !strstr(item.pattern, "\\,"));
}

bool globs_may_overlap(struct globs a, struct globs b) {
    for (int i = 0; i < a.count; i++) {
        for (int j = 0; j < b.count; j++) {
            struct glob_item one = globs_item(a, i), other = globs_item(b, j);
            if (may_be_written(one) && may_be_written(other) &&
                glob_may_overlap(one.pattern, other.pattern) && !globs_exclude_all(a, other.pattern) &&
                !globs_exclude_all(b, one.pattern))
                return true;
        }
    }
    return false;
}

char *globs_describe(struct globs globs) {
    GString *text = g_string_new(globs.count ? NULL : "nothing");
    bool in_exclusions = false;
    for (int i = 0; i < globs.count; i++) {
        struct glob_item item = globs_item(globs, i);
        if (item.is_implied && text->len)
            continue;
        const char *separator = item.excludes && !in_exclusions ? " (except " : ", ";
        g_string_append_printf(text, "%s%s", text->len ? separator : "", item.pattern);
        in_exclusions |= item.excludes;
    }
    return g_string_free(g_string_append(text, in_exclusions ? ")" : ""), false);
}
