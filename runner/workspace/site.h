/* site.h: a project as a place to make views of: where its files and git's data are, where views are kept,
 * and which back ends work for it on this machine. Constant once made, so any thread may read it. */
#pragma once

#include "runner/workspace/index.h"
#include "spec/plan/plan.h"
#include "spec/text/mask.h"

enum { MOST_PARTS = 2 };

typedef struct site {
    char *root;
    int tree;    /* the root, open */
    char *store; /* our own folder, which no view shows */
    char *blobs;
    char *git_dir, *git_common;    /* NULL in a plain folder */
    const char *parts[MOST_PARTS]; /* what a view replaces: the root, and git's data if that is elsewhere */
    int n_parts;
    char *scratch_base, *scratch; /* outside the project: every project's views, and this one's */
    const char *temporary;        /* outside it too */
    const struct mask *mask;
    struct strings writable;

    char *no_overlay, *no_landlock, *no_git; /* why not, or NULL */
    bool needs_user_namespace;
    GHashTable
        *once_ignored; /* only in a replay with no git: the paths that it ignored in the recorded run */
    struct file_index *index;
} Site;

struct site_request {
    const char *root, *store, *blobs;
    const struct mask *mask;
    struct strings writable;
    const GPtrArray
        *replayed; /* the recorded changes, which outlive the site; NULL unless this is a replay */
};

/* Probes the real project. */
struct site *site_new(const struct site_request *request, GError **error);
void site_free(struct site *site);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)

/* The back end for a node that asks for `wanted`. WORKSPACE_AUTO, with an error, if there is none. */
enum workspace site_choose(const struct site *site, enum workspace wanted, GError **error);

/* Takes the first folder called KIND-N that no one is using. The returned descriptor holds it until closed.
 */
int site_claim_slot(const struct site *site, const char *kind, char **path, GError **error);
/* Removes the unused views of this project, and those of projects that are gone. */
void site_collect(const char *root);

/* The folder that a `.git` file at `path` points to, or NULL if it is no such file. */
char *git_file_target(const char *path);
