/* backend.h: what a kind of view must do. A new kind is a file that defines one of these, and a row in
 * view.c. */
#pragma once

#include "runner/workspace/view.h"

#define COPY_MANIFEST "manifest"

struct view {
    struct site *site;
    const struct backend *backend;
    const struct view *frozen; /* lies between the tree and an overlay, or NULL */
    struct arena *arena;
    int slot;
    char *slot_path;
    const char *temporary;
    gint64 made_at; /* in nanoseconds, to compare with files' times */

    int parts[MOST_PARTS];      /* the view's version of each of the site's parts, open */
    const char *prefix;         /* what a process in the view puts before a part's path: "" for an overlay */
    int user_namespace, mounts; /* to join, or -1 */
    GPtrArray *readable;        /* paths in the original that the view refers to */
    void *own;                  /* the back end's */

    GHashTable *base;    /* path → the version that an edit starts from, where that isn't the tree's */
    GHashTable *settled; /* path → version */
    GHashTable *carried; /* paths */
};

struct backend {
    const char *name;
    /* Fills in `parts`, `prefix` and the namespaces. */
    bool (*open)(struct view *view, GError **error);
    /* Calls `visit` with paths, of files or folders, that between them cover all that may have changed.
     * With `exact`, the path stands for that one file and nothing below it. */
    void (*touched)(struct view *view, void (*visit)(void *data, const char *path, bool exact), void *data);
    /* Whether the view's file is known to have started as one of the tree's. */
    bool (*was_copied)(const struct view *view, const char *path);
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
