#include "spec/text/glob.h"

#include <fnmatch.h>
#include <string.h>

#define SPECIAL "*?[]\\"

static const char *skip_escape(const char *p) {
    return p + (p[0] == '\\' && p[1] ? 2 : 1);
}

/* Finds the first group that has no group inside it, so that nested ones are reached in turn. */
static bool find_group(const char *pattern, const char **open, const char **close) {
    *open = NULL;
    for (const char *p = pattern; *p; p = skip_escape(p)) {
        *open = *p == '{' ? p : *open;
        *close = p;
        if (*p == '}' && *open)
            return true;
    }
    return false;
}

GPtrArray *glob_expand_braces(const char *pattern) {
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(patterns, g_strdup(pattern));
    for (guint i = 0; i < patterns->len;) {
        const char *open, *close;
        if (!find_group(patterns->pdata[i], &open, &close)) {
            i++;
            continue;
        }
        g_autofree char *whole = g_ptr_array_steal_index(patterns, i);
        for (const char *start = open + 1, *p = start; p <= close; p = skip_escape(p)) {
            if (*p != ',' && p != close)
                continue;
            g_ptr_array_add(patterns, g_strdup_printf("%.*s%.*s%s", (int)(open - whole), whole,
                                                      (int)(p - start), start, close + 1));
            start = p + 1;
        }
        if (patterns->len > GLOB_ALTERNATIVE_LIMIT)
            return NULL;
    }
    return g_steal_pointer(&patterns);
}

struct name {
    char text[1024];
};

static struct name first_name(const char *path) {
    struct name name;
    g_strlcpy(name.text, path, MIN(strcspn(path, "/") + 1, sizeof name.text));
    return name;
}

static const char *after_name(const char *path) {
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool is_any_folders(const char *pattern) {
    return pattern[0] == '*' && pattern[1] == '*' && (!pattern[2] || pattern[2] == '/');
}

bool glob_matches(const char *pattern, const char *path) {
    const char *retry_pattern = NULL, *retry_path = NULL;
    while (*pattern) {
        if (is_any_folders(pattern)) {
            retry_pattern = pattern = after_name(pattern);
            retry_path = path;
        } else if (*path && fnmatch(first_name(pattern).text, first_name(path).text, 0) == 0) {
            pattern = after_name(pattern);
            path = after_name(path);
        } else if (retry_path && *retry_path) {
            pattern = retry_pattern;
            path = retry_path = after_name(retry_path);
        } else {
            return false;
        }
    }
    return true;
}

static bool is_plain(const char *name) {
    return !name[strcspn(name, SPECIAL)];
}

/* Two patterns for one name are told apart by their plain starts and their plain ends. */
static bool names_may_overlap(const char *a, const char *b) {
    if (is_plain(a) || is_plain(b))
        return fnmatch(is_plain(a) ? b : a, is_plain(a) ? a : b, 0) == 0;
    if (strncmp(a, b, MIN(strcspn(a, SPECIAL), strcspn(b, SPECIAL))) != 0)
        return false;
    const char *a_end = a + strlen(a) - 1, *b_end = b + strlen(b) - 1;
    for (; !strchr(SPECIAL, *a_end) && !strchr(SPECIAL, *b_end); a_end--, b_end--)
        if (*a_end != *b_end)
            return false;
    return true;
}

bool glob_may_overlap(const char *a, const char *b) {
    for (; *a && *b && !is_any_folders(a) && !is_any_folders(b); a = after_name(a), b = after_name(b))
        if (!names_may_overlap(first_name(a).text, first_name(b).text))
            return false;
    return true;
}

char *glob_fixed_part(const char *pattern, bool *whole) {
    GString *fixed = g_string_new(NULL);
    size_t settled = 0;
    for (; *pattern && !strchr("*?[", *pattern); pattern = skip_escape(pattern)) {
        settled = *pattern == '/' ? fixed->len : settled;
        g_string_append_c(fixed, skip_escape(pattern)[-1]);
    }
    *whole = !*pattern;
    return g_string_free(*whole ? fixed : g_string_truncate(fixed, settled), false);
}

void glob_append_literal(GString *pattern, const char *text) {
    for (; *text; text++) {
        if (strchr(SPECIAL "{},", *text))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *text);
    }
}

const char *globs_match(struct globs globs, const char *path) {
    for (int i = 0; i < globs.count; i++)
        if (glob_matches(globs.items[i], path))
            return globs.items[i];
    return NULL;
}

char *globs_describe(struct globs globs) {
    GString *text = g_string_new(globs.count ? NULL : "nothing");
    for (int i = 0; i < globs.count; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", globs.items[i]);
    return g_string_free(text, false);
}

bool globs_cover(struct globs globs, const char *glob) {
    g_autofree char *start = glob_fixed_part(glob, &(bool){0});
    for (int i = 0; i < globs.count; i++)
        if (g_str_equal(globs.items[i], glob) || g_str_equal(globs.items[i], "**"))
            return true;
    return *start && globs_match(globs, start);
}
