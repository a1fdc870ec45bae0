/* sandbox.h: how this machine can confine a job in one project. Constant once probed, so any thread may read
 * it. */
#pragma once

#include "runner/tree/project.h"

enum { MAX_PARTS = 2, MAX_PRIVATE = 24 };

struct sandbox {
    /* What a workspace replaces: the root, and git's data if that is elsewhere. */
    const char *parts[MAX_PARTS];
    int n_parts;
    /* The temporary folders and caches, of which a workspace has its own version if it can. It ends in NULL.
     */
    const char *privates[MAX_PRIVATE + 1];
    int n_private, n_temporary; /* the temporary ones come first */
    struct settings_file {
        const char *path, *rest; /* that is all of it but its tokens */
    } * settings;
    int n_settings;
    const struct policy *policy;

    /* Each is why not, or NULL. With no namespace there is no overlay, nothing is private, and Landlock
     * stands in for mounts. */
    const char *no_namespace, *no_overlay, *no_private, *no_own_processes, *no_landlock;
    bool needs_user_namespace, is_being_probed;
};

/* Tries each means on the real project, and sets project->sandbox, which goes with the project. Call it once,
 * before the project has a workspace or is shared with a thread. `policy` must outlive it. */
void sandbox_probe(struct project *project, const struct policy *policy);
/* A sentence on what jobs are not kept from here, for the caller to free; NULL if nothing is lacking. */
char *sandbox_describe_lacks(const struct sandbox *sandbox);

/* The back end for a node that asks for `wanted`. BACKEND_AUTO, with an error, if there is none. */
enum backend_kind sandbox_choose(const struct project *project, enum backend_kind wanted, GError **error);

/* The part that holds `path`, with *rest set to the path within it; or -1. */
int sandbox_part_of(const struct sandbox *sandbox, const char *path, const char **rest);
