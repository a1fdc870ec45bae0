/* resolution.h: whether an agent's resolution of a conflict in text still has both sides, judged by their
 * words. */
#pragma once

#include "runner/tree/compose.h"

/* In order of gravity. */
enum resolution_flaw {
    RESOLUTION_SOUND,
    RESOLUTION_REWRITES_OWN,   /* none of the words that only its earlier edit added is back */
    RESOLUTION_REWRITES_OTHER, /* none of those that only the other side added is left, but new ones came */
    RESOLUTION_OMITS_OWN,      /* it did not edit a conflicting file, or only its spaces */
    RESOLUTION_ERASES_OTHER,   /* it put its earlier edit in place of the other side's */
};

struct resolution {
    enum resolution_flaw flaw; /* the gravest */
    const char *path;          /* where */
};

/* `earlier` conflicted, `carried` is what it came to on the new base, and `made` is the new change. It
 * blocks.
 */
struct resolution resolution_judge(const struct project *project, struct edits earlier,
                                   const struct blending *carried, struct edits made);
