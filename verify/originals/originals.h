/* originals.h: puts back the tests, and their settings, in a file that also holds other things: Rust source,
 * pyproject.toml, package.json and the like. Safe in any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether a file of this name may be such a file. It is cheap, so that no other need be read. */
bool originals_may_share(const char *path);

/* The `part` of a page of documentation, which only a doctest runner takes for tests. */
#define PART_EXAMPLES "the examples"

struct original {
    enum {
        ORIGINAL_UNTOUCHED, /* the edit left its tests and their settings as they were */
        ORIGINAL_RESTORED,  /* `content` is the edited file, with those as they were */
        ORIGINAL_LOST,      /* not all of them can go back; `content`, if there is any, has those that can */
    } kind;
    GBytes *content; /* the caller's to free, or NULL */
    const char
        *part; /* unless untouched, a constant that says what was edited: "the tests", "pytest's settings" */
};

/* `before` and `after` are NULL where there is no file. */
struct original original_of(const char *path, GBytes *before, GBytes *after);
