/* glob.h: patterns over relative paths. `*`, `?` and `[…]` stay within one name, and match leading dots;
 * `**` is any number of folders. A pattern that matches a folder matches everything in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

enum { GLOB_ALTERNATIVE_LIMIT = 1000 };

/* The patterns that each `{a,b}` stands for; the other functions take no braces. NULL past the limit. */
GPtrArray *glob_expand_braces(const char *pattern);

bool glob_matches(const char *pattern, const char *path);
/* False only if no path can match both. */
bool glob_may_overlap(const char *a, const char *b);
/* The names at the pattern's start that hold no wildcard, as a path. *whole is set if that is all of it. */
char *glob_fixed_part(const char *pattern, bool *whole);
/* Appends `text` so that it matches itself alone. */
void glob_append_literal(GString *pattern, const char *text);

struct globs {
    const char **items; /* NULL where the plan gave no list, which is not the same as an empty one */
    int count;
};

/* The first that matches, or NULL. */
const char *globs_match(struct globs globs, const char *path);
/* Whether all that `glob` matches is matched by one of them. That is hard to say in general, so it must be
 * one of them, or start with names that one of them matches. */
bool globs_cover(struct globs globs, const char *glob);
/* "src/a, docs", or "nothing". */
char *globs_describe(struct globs globs);

struct glob_walk {
    int root;         /* an open folder */
    bool files_below; /* a folder that matches stands for the files in it */
    bool follows_links;
    const char
        *skipped; /* a path that is not entered, or NULL; nor does a wildcard enter .git or .fleetrun */
    void (*visit)(void *data, const char *path, const struct stat *status);
    void *data;
};

/* Visits what matches, in no order, and perhaps more than once. */
void glob_walk(const struct glob_walk *walk, const char *pattern);
