/* links.h: where a project's symlinks lead. A change lists files where they really are, while a plan may name
 * them through a link. All of it blocks, and is safe in any thread. */
#pragma once

#include "spec/text/glob.h"

struct links {
    const char *project; /* absolute */
    int root; /* the project or a workspace of it, open; links_resolve also takes -1 for the project */
    GHashTable *planned; /* or NULL: path → target, for links to be taken as made already */
};

/* Where the path leads, whether or not anything is there; NULL if its links form a loop. Both paths are from
 * the project's root, or absolute if outside it. `passed`, unless NULL, gets the project's links on the way,
 * and must free them. */
char *links_resolve(const struct links *links, const char *path, GPtrArray *passed);

enum link_reach {
    LINKS_NAMED, /* for globs that allow: only the links that they name, or go through */
    LINKS_ALL    /* for globs that forbid: those in a folder that matches too, and each link on the way */
};

/* The globs, with an implied item for each other place in the project that their links lead to. */
struct globs links_follow(const struct links *links, struct arena *arena, struct globs globs,
                          enum link_reach reach);
/* Whether the link leads to a folder that holds it. */
bool link_leads_up(const char *link, const char *target);
