/* originals.h: puts back the tests, and their settings, in a file that also holds other things: Rust source,
 * pyproject.toml, package.json and the like. Safe in any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether a file of this name may be such a file. It is cheap, so that no other need be read. */
bool originals_may_share(const char *path);

struct original {
    enum {
        ORIGINAL_UNTOUCHED, /* the edit left its tests and their settings as they were */
        ORIGINAL_RESTORED,  /* `content` is the edited file, with those as they were */
        ORIGINAL_LOST,      /* the edit changed them, and they cannot be told from the rest */
    } kind;
    GBytes *content; /* the caller's to free; NULL for no file */
    const char
        *part; /* unless untouched, a constant that says what was edited: "the tests", "pytest's settings" */
    bool has_settings; /* those are among what was edited */
};

/* `before` and `after` are NULL where there is no file. */
struct original original_of(const char *path, GBytes *before, GBytes *after);
