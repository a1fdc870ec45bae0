/* project.h: where a project's files, git's data and our own are. Constant once it is set up, so any thread
 * may read it. */
#pragma once

#include "runner/tree/index.h"
#include "spec/plan/plan.h"
#include "spec/text/mask.h"

typedef struct project {
    struct arena *arena;
    const char *root;
    int tree;          /* the root, open */
    const char *store; /* our own folder, which no workspace shows */
    const char *blobs;
    const char *git_dir, *git_common;   /* NULL in a plain folder */
    const char *scratch_base, *scratch; /* outside the project: every project's slots, and this one's */
    GThreadPool *remover;               /* of what is discarded there */
    const char *temporary;              /* outside it too */
    const struct mask *mask;
    const char *no_git; /* why not, or NULL */
    /* Only in a replay with no git: the paths that it ignored in the recorded run. */
    GHashTable *once_ignored;
    struct file_index *index;
    struct merges *merges;
    const struct sandbox *sandbox; /* opaque here; NULL unless it is to have workspaces */
} Project;

struct project_request {
    const char *root, *store, *blobs;
    const struct mask *mask;
    /* The recorded changes, which outlive the project; NULL unless this is a replay. */
    const GPtrArray *replayed;
};

struct project *project_new(const struct project_request *request, GError **error);
void project_free(struct project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

/* Removes the unused workspaces of this project, and those of projects that are gone. */
void project_collect(const char *root);

/* The folder that a `.git` file at `path` points to, or NULL if it is no such file. */
char *git_file_target(const char *path);
