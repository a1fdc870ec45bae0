/* resolution.h: whether an agent's resolution of a conflict still has both sides, judged by their
 * words. */
#pragma once

#include "runner/tree/compose.h"

/* In order of gravity. */
enum resolution_flaw {
    RESOLUTION_SOUND,
    RESOLUTION_REWRITES_OWN,   /* none of the words that only its earlier edit added is back */
    RESOLUTION_REWRITES_OTHER, /* none of those that only the other side added is left, but new ones came */
    RESOLUTION_OMITS_OWN,      /* it did not edit a conflicting file, or only its spaces */
    RESOLUTION_LEAVES_MARKERS,
    RESOLUTION_ERASES_OTHER, /* it took the other side's edit back, and put nothing new there */
};

struct resolution {
    enum resolution_flaw flaw; /* the gravest */
    const char *path;          /* where */
    bool is_needless;          /* the other side has all that its conflicting edits had added */
};

struct conflict_sides {
    struct edits own;               /* as they were when they conflicted */
    struct edits other;             /* of the change that they conflicted with, if that is known */
    const struct blending *carried; /* what its own came to on the new base */
};

/* `made` is the new change. It blocks. */
struct resolution resolution_judge(const struct project *project, struct conflict_sides sides,
                                   struct edits made);
