#include "spec/text/glob.h"

#include <fnmatch.h>
#include <string.h>

#define SPECIAL "*?[]{}\\"
#define ESCAPED SPECIAL ",!"

static const char *skip_escape(const char *p) {
    return p + (p[0] == '\\' && p[1] ? 2 : 1);
}

struct group {
    const char *open, *close;
    bool expands; /* it has alternatives, or spans names; else it may as well be part of a name */
};

/* Finds the first group of that kind to close, so that nested ones are reached in turn. */
static bool find_group(const char *pattern, bool expands, struct group *found) {
    if (!strchr(pattern, '{'))
        return false;
    g_autofree struct group *unclosed = g_new(struct group, strlen(pattern));
    int depth = 0;
    for (const char *p = pattern; *p; p = skip_escape(p)) {
        if (*p == '{') {
            unclosed[depth++] = (struct group){.open = p};
        } else if (depth && (*p == ',' || *p == '/')) {
            unclosed[depth - 1].expands = true;
        } else if (depth && *p == '}' && unclosed[--depth].expands == expands) {
            *found = (struct group){unclosed[depth].open, p, expands};
            return true;
        }
    }
    return false;
}

static char *replace_group(const char *pattern, struct group group, const char *start, const char *end) {
    return g_strdup_printf("%.*s%.*s%s", (int)(group.open - pattern), pattern, (int)(end - start), start,
                           group.close + 1);
}

GPtrArray *glob_expand_braces(const char *pattern) {
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(patterns, g_strdup(pattern));
    for (guint i = 0; i < patterns->len;) {
        struct group group;
        if (!find_group(patterns->pdata[i], true, &group)) {
            i++;
            continue;
        }
        g_autofree char *whole = g_ptr_array_steal_index(patterns, i);
        for (const char *start = group.open + 1, *p = start; p <= group.close; p = skip_escape(p)) {
            if (*p != ',' && p != group.close)
                continue;
            g_ptr_array_add(patterns, replace_group(whole, group, start, p));
            start = p + 1;
        }
        if (patterns->len > GLOB_ALTERNATIVE_LIMIT)
            return NULL;
    }
    return g_steal_pointer(&patterns);
}

char *glob_unbraced(const char *pattern) {
    char *text = g_strdup(pattern);
    for (struct group group; find_group(text, false, &group);) {
        g_autofree char *before = text;
        text = replace_group(before, group, group.open + 1, group.close);
    }
    return text;
}

/* Before any other character a backslash may be part of a name. */
static bool is_escape(const char *p) {
    return p[0] == '\\' && p[1] && strchr(ESCAPED, p[1]);
}

char *glob_as_written(const char *pattern) {
    GString *text = g_string_new(NULL);
    for (const char *p = pattern; *p; p++) {
        if (is_escape(p))
            g_string_append_c(text, *p++);
        else if (strchr("[]{}\\", *p))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *p);
    }
    return g_string_free(text, false);
}

bool glob_matches_name(const char *pattern, const char *name) {
    if (fnmatch(pattern, name, 0) == 0)
        return true;
    g_autofree char *as_written =
        strpbrk(pattern, "[\\") && strpbrk(name, "[\\") ? glob_as_written(pattern) : NULL;
    g_autofree char *unbraced = strchr(pattern, '{') ? glob_unbraced(pattern) : NULL;
    return (as_written && (g_str_equal(pattern, name) || fnmatch(as_written, name, 0) == 0)) ||
           (unbraced && fnmatch(unbraced, name, 0) == 0);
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

static bool match_names(const char *pattern, const char *path, bool (*fits)(const char *, const char *)) {
    const char *retry_pattern = NULL, *retry_path = NULL;
    while (*pattern) {
        if (is_any_folders(pattern)) {
            retry_pattern = pattern = after_name(pattern);
            retry_path = path;
        } else if (*path && fits(first_name(pattern).text, first_name(path).text)) {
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

bool glob_matches(const char *pattern, const char *path) {
    return match_names(pattern, path, glob_matches_name);
}

static bool is_plain(const char *name) {
    return !name[strcspn(name, SPECIAL)];
}

/* What every name that the pattern matches ends with. */
static const char *plain_end(const char *pattern) {
    const char *end = pattern + strlen(pattern);
    while (end > pattern && !strchr(SPECIAL, end[-1]))
        end--;
    return end;
}

/* Two patterns for one name are told apart by their plain starts and their plain ends. */
static bool names_may_overlap(const char *a, const char *b) {
    if (is_plain(a) || is_plain(b))
        return is_plain(a) ? glob_matches_name(b, a) : glob_matches_name(a, b);
    return strncmp(a, b, MIN(strcspn(a, SPECIAL), strcspn(b, SPECIAL))) == 0 &&
           (g_str_has_suffix(plain_end(a), plain_end(b)) || g_str_has_suffix(plain_end(b), plain_end(a)));
}

bool glob_may_overlap(const char *a, const char *b) {
    for (; *a && *b && !is_any_folders(a) && !is_any_folders(b); a = after_name(a), b = after_name(b))
        if (!names_may_overlap(first_name(a).text, first_name(b).text))
            return false;
    return true;
}

static bool name_covers(const char *outer, const char *inner) {
    bool is_fixed;
    g_autofree char *name = glob_fixed_part(inner, &is_fixed);
    if (is_fixed)
        return glob_matches_name(outer, name);
    size_t start = strcspn(outer, SPECIAL);
    return g_str_equal(outer, inner) ||
           (!is_any_folders(inner) && outer[start] == '*' && is_plain(outer + start + 1) &&
            strncmp(outer, inner, start) == 0 && g_str_has_suffix(plain_end(inner), outer + start + 1));
}

bool glob_covers(const char *outer, const char *inner) {
    return match_names(outer, inner, name_covers);
}

char *glob_fixed_part(const char *pattern, bool *whole) {
    GString *fixed = g_string_new(NULL);
    size_t settled = 0;
    for (; *pattern && (is_escape(pattern) || !strchr("*?[{\\", *pattern)); pattern = skip_escape(pattern)) {
        settled = *pattern == '/' ? fixed->len : settled;
        g_string_append_c(fixed, skip_escape(pattern)[-1]);
    }
    *whole = !*pattern;
    return g_string_free(*whole ? fixed : g_string_truncate(fixed, settled), false);
}

char *glob_named_path(const char *pattern) {
    bool whole;
    g_autofree char *as_written = glob_as_written(pattern), *path = glob_fixed_part(as_written, &whole);
    return whole ? g_steal_pointer(&path) : NULL;
}

void glob_append_literal(GString *pattern, const char *text) {
    for (; *text; text++) {
        if (strchr(SPECIAL ",", *text) || (!pattern->len && *text == *GLOB_EXCLUDES))
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *text);
    }
}

char *glob_below(const char *path, const char *rest) {
    GString *pattern = g_string_new(NULL);
    glob_append_literal(pattern, path);
    g_string_append(pattern, *path && *rest && !g_str_equal(path, "/") ? "/" : "");
    return g_string_free(g_string_append(pattern, *path || *rest ? rest : "**"), false);
}
