/* backend.h: what a kind of view must do. A new kind is a file that defines one of these, and a row in
 * view.c. */
#pragma once

#include "runner/workspace/view.h"

#define COPY_MANIFEST "manifest"
#define VIEW_SCRATCH "scratch"

typedef bool touched_visitor(void *data, const char *path, bool exact, GError **error);

struct view {
    struct site *site;
    const struct backend *backend;
    const struct view *frozen; /* lies between the tree and an overlay, or NULL */
    struct arena *arena;
    int slot;
    char *slot_path;
    const char *temporary;
    gint64 made_at;  /* in nanoseconds, to compare with files' times */
    gint64 ready_at; /* the same, for when it was handed to the job */

    int parts[MOST_PARTS];      /* the view's version of each of the site's parts, open */
    const char *prefix;         /* what a process in the view puts before a part's path: "" for an overlay */
    int user_namespace, mounts; /* to join, or -1 */
    GPtrArray *readable;        /* paths in the original that the view refers to */
    void *own;                  /* the back end's */

    GHashTable *base;     /* path → the version that an edit starts from, where that isn't the tree's */
    GHashTable *settled;  /* path → version */
    GHashTable *carried;  /* paths */
    GHashTable *weakened; /* paths whose originals have lost a permission, perhaps by the job's doing */
    GHashTable *landed;   /* path → the run's first edit of it that is in the tree */
    GHashTable *forced;   /* paths that count although git ignores them */

    /* Only for a view that is to be audited. `snapshot` and `uncommitted` are NULL in a replay with no git.
     */
    const char *scratch; /* a folder for working files, which no process in the view can reach */
    struct snapshot *snapshot;
    struct uncommitted *uncommitted;
    GHashTable *indexes, *dirty; /* snapshot part → what view_index and view_dirty found */
};

struct backend {
    const char *name;
    /* Fills in `parts`, `prefix` and the namespaces. */
    bool (*open)(struct view *view, GError **error);
    /* Calls `visit` with paths, of files or folders, that between them cover all that may have changed.
     * With `exact`, the path stands for that one file and nothing below it, and the visit cannot fail. */
    bool (*touched)(struct view *view, touched_visitor *visit, void *data, GError **error);
    /* Optional. Called once `parts` are closed, even if `open` failed. */
    void (*close)(struct view *view);
};

extern const struct backend overlay_backend, copy_backend;

/* Why the site can have no overlay, or NULL. Also decides whether it needs a user namespace. */
char *overlay_probe(struct site *site);
/* Removes the temporary folder that a slot's last user had. */
void slot_remove_temporary(int slot);

/* The part that holds `path`, with *rest set to the path within it; or -1. */
int site_part_of(const struct site *site, const char *path, const char **rest);

/* Describes git as run in the view, for the repository whose top is the absolute `dir`. */
struct git view_git(const struct view *view, const char *dir);
/* Whether the file `name` in this absolute folder may have been written since the view was made. */
bool view_has_written(const struct view *view, const char *folder, const char *name);
/* The part's index in the view, as repository_index gives it. NULL if it is still the user's, or if the job
 * has left git unable to read it. */
GHashTable *view_index(struct view *view, const struct snapshot_part *part);
/* The part's dirty paths in the view, as repository_status gives them; NULL if git cannot say. */
GHashTable *view_dirty(struct view *view, const struct snapshot_part *part);
