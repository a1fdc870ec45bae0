/* outputs.h: finding a node's `outputs`, through the symlinks that they name or go through. A link that only
 * lies in an output folder is not followed. All of it blocks. */
#pragma once

#include "spec/text/links.h"

/* In the folder-like path `link/` this name stands for whatever the link leads to. No walk finds a file that
 * is called so. */
#define OUTPUT_TARGET ".fleetrun"

struct output {
    const char *path; /* as the globs have it */
    const char *real; /* as links_resolve has it, but for a last name that is a link */
    const struct stat *status;
    gint64 linked_at; /* when the latest link on the way was made, in nanoseconds; 0 if there is none */
};

struct output_walk {
    struct links links;
    const char *skipped; /* as in a glob_walk */
    void (*visit)(void *data, const struct output *output);
    void *data;
};

/* Visits the files, links and folders, in no order, and perhaps more than once. */
void outputs_walk(const struct output_walk *walk, struct globs outputs);

/* The first of them that matches nothing, or NULL. On a workspace a folder alone is nothing, since it cannot
 * land.
 */
const char *outputs_find_missing(const struct links *links, struct globs outputs, bool on_workspace);

/* Whether the path ends in OUTPUT_TARGET. */
bool output_is_target(const char *path);
