/* project.h: a project as a place to make workspaces of: where its files and git's data are, where workspaces
 * are kept, and which back ends work for it on this machine. Constant once made, so any thread may read it.
 */
#pragma once

#include "runner/tree/index.h"
#include "spec/plan/plan.h"
#include "spec/text/mask.h"

enum { MAX_PARTS = 2 };

typedef struct project {
    char *root;
    int tree;    /* the root, open */
    char *store; /* our own folder, which no workspace shows */
    char *blobs;
    char *git_dir, *git_common; /* NULL in a plain folder */
    const char
        *parts[MAX_PARTS]; /* what a workspace replaces: the root, and git's data if that is elsewhere */
    int n_parts;
    char *scratch_base, *scratch; /* outside the project: every project's workspaces, and this one's */
    const char *temporary;        /* outside it too */
    const struct mask *mask;
    struct strings writable;

    char *no_overlay, *no_landlock, *no_git; /* why not, or NULL */
    bool needs_user_namespace;
    GHashTable
        *once_ignored; /* only in a replay with no git: the paths that it ignored in the recorded run */
    struct file_index *index;
} Project;

struct project_request {
    const char *root, *store, *blobs;
    const struct mask *mask;
    struct strings writable;
    const GPtrArray
        *replayed; /* the recorded changes, which outlive the project; NULL unless this is a replay */
};

/* Probes the real project. */
struct project *project_new(const struct project_request *request, GError **error);
void project_free(struct project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

/* The back end for a node that asks for `wanted`. BACKEND_AUTO, with an error, if there is none. */
enum backend_kind project_choose(const struct project *project, enum backend_kind wanted, GError **error);

/* Takes the first folder called KIND-N that no one is using. The returned descriptor holds it until closed.
 */
int project_claim_slot(const struct project *project, const char *kind, char **path, GError **error);
/* Removes the unused workspaces of this project, and those of projects that are gone. */
void project_collect(const char *root);

/* The folder that a `.git` file at `path` points to, or NULL if it is no such file. */
char *git_file_target(const char *path);
