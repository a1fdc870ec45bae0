/* outline.h: restores the test parts of a file whose order matters. A scanner cuts each version into pieces,
 * which are paired by their keys, and the old test pieces are spliced into the new text. */
#pragma once

#include "verify/originals/format.h"

enum piece_kind {
    PIECE_OTHER, /* stays as edited, but for the test pieces in it */
    PIECE_TEST,  /* goes back whole */
    PIECE_LOOSE, /* comes back if removed and goes if added, but may be edited like PIECE_OTHER */
    PIECE_FRAME, /* like PIECE_OTHER, but comes back with a removed block that held tests: an `else` */
};

struct piece {
    enum piece_kind kind;
    char *key;
    char *meaning; /* of a test piece: its text, less what makes no difference */
    const char *start, *end;
    const char *body, *body_end; /* where the children lie */
    GPtrArray *children;
    const char *slot; /* if set, children come back here, as the items of a list with commas */
    char *preamble;   /* if set, it starts the body when the piece goes back */
};

/* Takes `key`. The body is the whole piece until the caller narrows it. */
struct piece *piece_add(struct piece *parent, enum piece_kind kind, char *key, const char *start,
                        const char *end);
bool piece_holds_tests(const struct piece *piece);

struct outline_syntax {
    /* Fills `root`, or returns false. The old version is scanned first. */
    bool (*scan)(struct piece *root, void *data);
    /* If set, it may refuse to put `old` back. `new` is NULL if it was removed. */
    bool (*prepare)(struct piece *old, const struct piece *new, void *data);
    bool revives_blocks; /* a removed block that held tests can come back with those alone */
};

enum restoration outline_restore(const struct outline_syntax *syntax, void *data, const char *before,
                                 const char *after, GString *out);
