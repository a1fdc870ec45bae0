/* backend.h: what a kind of workspace must do. A new kind is a file that defines one of these, and a row in
 * workspace.c. */
#pragma once

#include "runner/sandbox/mentions.h"
#include "runner/sandbox/workspace.h"
#include "runner/tree/scratch.h"

#define WORKSPACE_SCRATCH "scratch"

typedef bool touched_visitor(void *data, const char *path, bool exact, GError **error);

struct workspace {
    struct project *project;
    const struct sandbox *sandbox; /* the project's */
    const struct backend *backend;
    const struct workspace *frozen; /* lies between the tree and an overlay, or NULL */
    struct arena *arena;
    int slot;
    char *slot_path;
    const char *temporary, *temporaries; /* its TMPDIR, and the folder that holds those of all workspaces */
    gint64 made_at;                      /* in nanoseconds, to compare with files' times */
    gint64 ready_at;                     /* the same, for when it was handed to the job */

    int parts[MAX_PARTS];            /* the workspace's version of each of the project's parts, open */
    const char *prefix;              /* of the paths at which its parts are kept: "" for an overlay */
    int user_namespace, mounts;      /* to join, or -1 */
    int privates[MAX_PRIVATE];       /* its version of each of the sandbox's, open; or -1 if that is shared */
    int proc_failure;                /* in a probe: why it can have no /proc of its own, as an errno */
    GPtrArray *readable;             /* paths in the original that the workspace refers to */
    void *own;                       /* the back end's */
    const struct mentions *mentions; /* NULL unless it is a copy that could not be put in place */

    GHashTable *base;     /* path → the version that an edit starts from, where that isn't the tree's */
    GHashTable *settled;  /* path → version */
    GHashTable *carried;  /* paths */
    GHashTable *weakened; /* paths whose originals have lost a permission, perhaps by the job's doing */
    GHashTable *landed;   /* path → what the run's landings have done to it, as one edit */
    GHashTable *forced;   /* paths that count although git ignores them */

    GHashTable *hidden;        /* paths that are no part of a change: removed ones, and services' own */
    struct globs hidden_globs; /* nor is a new file that these match */
    GPtrArray *covered;        /* absolute paths that are hidden too */
    const struct stand_in *stand_ins;
    const char *repository; /* that stands in for git's data, or NULL */

    /* Only for a workspace that is to be audited. `snapshot` and `removals` are NULL in a replay with no
     * git, and the latter in a plain folder too. */
    const char *scratch; /* a folder for working files, which no process in the workspace can reach */
    struct snapshot *snapshot;
    struct removals *removals;
    bool is_sparse;              /* the user's checkout may be */
    GHashTable *indexes, *dirty; /* snapshot part → what workspace_index and workspace_dirty found */
};

struct backend {
    const char *name;
    /* Fills in `parts`, `prefix` and the namespaces. */
    bool (*open)(struct workspace *workspace, GError **error);
    /* Calls `visit` with paths, of files or folders, that between them cover all that may have changed.
     * With `exact`, the path stands for that one file and nothing below it, and the visit cannot fail. */
    bool (*touched)(struct workspace *workspace, touched_visitor *visit, void *data, GError **error);
    /* Optional. Called once `parts` are closed, even if `open` failed. */
    void (*close)(struct workspace *workspace);
};

extern const struct backend overlay_backend, copy_backend;

/* The path by which its processes know one of `readable`. The caller frees it. */
char *workspace_borrowed_path(const struct workspace *workspace, const char *path);
/* What its processes put before the path of a part: "" unless it is a copy that could not be put in place. */
const char *workspace_shown_prefix(const struct workspace *workspace);

/* Describes git as run in the workspace, for the repository whose top is the absolute `dir`. */
struct git workspace_git(const struct workspace *workspace, const char *dir);
/* Whether the file `name` in this absolute folder may have been written since the workspace was made. */
bool workspace_has_written(const struct workspace *workspace, const char *folder, const char *name);
/* The part's index in the workspace, as repository_index gives it. NULL if it is still the user's, or if the
 * job has left git unable to read it. */
GHashTable *workspace_index(struct workspace *workspace, const struct snapshot_part *part);
/* The part's dirty paths in the workspace, as repository_status gives them; NULL if git cannot say. */
GHashTable *workspace_dirty(struct workspace *workspace, const struct snapshot_part *part);
