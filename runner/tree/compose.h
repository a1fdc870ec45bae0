/* compose.h: lays changes over the project's files, one after the other, by three-way merge. It follows a
 * file that either side has renamed. All of it blocks; one thread at a time may use a composer. */
#pragma once

#include "runner/tree/survey.h"
#include "spec/event/change.h"

/* It lives in `arena`, as does all that it returns. Without `on_tree` it starts from what the changes were
 * made on, and the user's tree has no say. */
struct composer *composer_new(const struct project *project, struct arena *arena, struct origin origin,
                              bool on_tree);

enum blend {
    BLEND_WHOLE,     /* all of it or, if a file conflicts, none */
    BLEND_EXACT,     /* the same, and a file that would have to be merged conflicts */
    BLEND_PARTLY,    /* without the files that conflict */
    BLEND_BY_FORCE,  /* a file that conflicts becomes the change's version */
    BLEND_OVERWRITE, /* each does */
};

struct blending {
    struct edits edits;       /* what the change came to */
    bool is_as_made;          /* they are its own */
    struct conflict conflict; /* the first */
    struct edits
        rivals; /* for each file that conflicts: from what the change was made on, to what is there */
};

/* Reads only the change's `edits`, which never alter. */
struct blending composer_add(struct composer *composer, const struct change *change, enum blend blend);
/* All that has been added so far, as edits of the files that it started from. */
struct edits composer_edits(const struct composer *composer);
