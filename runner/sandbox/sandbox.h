/* sandbox.h: how this machine can confine a job in one project. Constant once probed, so any thread may read
 * it. */
#pragma once

#include "runner/tree/project.h"

enum { MAX_PARTS = 2 };

struct sandbox {
    /* What a workspace replaces: the root, and git's data if that is elsewhere. */
    const char *parts[MAX_PARTS];
    int n_parts;
    struct strings writable;                             /* outside the project */
    const char *no_namespace, *no_overlay, *no_landlock; /* why not, or NULL */
    bool needs_user_namespace;
};

/* Tries each means on the real project, and sets project->sandbox, which goes with the project. Call it once,
 * before the project has a workspace or is shared with a thread. `writable` must outlive it. */
void sandbox_probe(struct project *project, struct strings writable);

/* The back end for a node that asks for `wanted`. BACKEND_AUTO, with an error, if there is none. */
enum backend_kind sandbox_choose(const struct project *project, enum backend_kind wanted, GError **error);

/* The part that holds `path`, with *rest set to the path within it; or -1. */
int sandbox_part_of(const struct sandbox *sandbox, const char *path, const char **rest);
