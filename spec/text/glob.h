/* glob.h: patterns over relative paths. `*`, `?` and `[…]` stay within one name, and match leading dots;
 * `**` is any number of folders. A pattern that matches a folder matches everything in it.
 * Files have brackets, braces and backslashes in their names too, so those also stand for themselves. */
#pragma once

#include "spec/text/arena.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

enum { GLOB_ALTERNATIVE_LIMIT = 1000 };

/* The patterns that each `{a,b}` stands for; the other functions take no alternatives. NULL past the limit.
 * `{a}` stays, and matches both `a` and itself. */
GPtrArray *glob_expand_braces(const char *pattern);
/* With `a` for each `{a}`. */
char *glob_unbraced(const char *pattern);
/* The pattern with no wildcards left but `*` and `?`. */
char *glob_as_written(const char *pattern);

bool glob_matches(const char *pattern, const char *path);
/* The same for one name. */
bool glob_matches_name(const char *pattern, const char *name);
/* False only if no path can match both. */
bool glob_may_overlap(const char *a, const char *b);
/* True only if `outer` matches all that `inner` does. */
bool glob_covers(const char *outer, const char *inner);
/* The names at the pattern's start that match one name each, as a path. *whole is set if that is all of it.
 */
char *glob_fixed_part(const char *pattern, bool *whole);
/* The path that the pattern spells out, such as app/[id]/page.ts; NULL if it has a `*` or a `?`. */
char *glob_named_path(const char *pattern);
/* Appends `text` so that it matches itself alone. */
void glob_append_literal(GString *pattern, const char *text);
/* The pattern for `rest`, which may be empty, from this path. */
char *glob_below(const char *path, const char *rest);

/* Each item is a pattern, after the marks that it has of these two, in this order. Read it with globs_item.
 */
#define GLOB_EXCLUDES "!" /* it takes what it matches away from the items before it */
#define GLOB_IMPLIED "/"  /* no one wrote it: it is another way to read an item, as through a symlink */

struct globs {
    const char **items; /* NULL where the plan gave no list, which is not the same as an empty one */
    int count;
};

struct glob_item {
    const char *pattern;
    bool excludes, is_implied;
};

struct glob_item globs_item(struct globs globs, int index);
/* Whether the item is one that the plan lists, and no exclusion. */
bool globs_lists(struct globs globs, int index);
const char *glob_item_text(struct arena *arena, struct glob_item item);

/* Makes a list in which those items come first, and all exclusions last, with those of `outer`. Exclusions
 * alone stand for the rest of `outer`. */
struct globs globs_assemble(struct arena *arena, const GPtrArray *items, struct globs outer);
/* The part of the list that holds its exclusions, which stand together. */
struct globs globs_exclusions(struct globs globs);
/* A list of this item and the exclusions that bear on it. */
struct globs globs_select(struct arena *arena, struct globs globs, int index);

/* The first pattern that matches and is not excluded, or NULL. */
const char *globs_match(struct globs globs, const char *path);
/* Whether one of them spells out this very path, and it is not excluded. */
bool globs_name(struct globs globs, const char *path);
/* Whether an exclusion matches the path; and whether one takes away all that `glob` matches. */
bool globs_exclude(struct globs globs, const char *path);
bool globs_exclude_all(struct globs globs, const char *glob);
/* Whether one of them covers `glob`, and the exclusions leave something of it. */
bool globs_cover(struct globs globs, const char *glob);
/* False only if no path can match both lists. */
bool globs_may_overlap(struct globs a, struct globs b);
/* "src/a, docs", "src (except src/gen)", or "nothing". */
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
void globs_walk(const struct glob_walk *walk, struct globs globs);

/* A walk with more to say. Its `visit` may be NULL if only symlinks are of interest. */
struct glob_search {
    struct glob_walk walk;
    struct globs exclusions; /* what these exclude is not entered */
    bool visits_folders;     /* under `files_below` too */
    bool is_shallow;         /* it ends at a `**` */
    /* If set, it gets each symlink on the way, and the walk goes no further there. `rest` is what is left of
     * the pattern. A link is not named if it was only come upon, under a `**` or in a folder that matches. */
    void (*meet_link)(void *data, const char *path, const char *rest, bool is_named);
};

void glob_search(const struct glob_search *search, const char *pattern);
