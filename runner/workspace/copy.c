/* A view as a copy, which is kept for the next view. What it costs follows the size of the tree. */
#include "runner/workspace/mirror.h"

#include "runner/store/files.h"
#include "spec/text/path.h"

#include <string.h>

static bool open_copy(struct view *view, GError **error) {
    view->own = mirror_sync(view, error);
    return view->own;
}

struct walk {
    const struct view *view;
    GString *path; /* in the original */
    size_t root_size;
    void (*visit)(void *data, const char *path, bool exact);
    void *data;
};

static void walk_copy(const struct walk *walk, DIR *folder) {
    GString *path = walk->path;
    size_t size = path->len;
    for (const struct dirent *child; (child = files_next(folder)); g_string_truncate(path, size)) {
        g_string_append(g_string_append_c(path, '/'), child->d_name);
        struct stat status;
        if (g_str_equal(child->d_name, ".git") ||
            fstatat(dirfd(folder), child->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        g_autoptr(DIR) below = S_ISDIR(status.st_mode) ? files_list(dirfd(folder), child->d_name) : NULL;
        struct mirrored *entry = below ? NULL : g_hash_table_lookup(walk->view->own, path->str);
        if (below)
            walk_copy(walk, below);
        else if (entry)
            entry->in_view = stamp_matches(entry->stamps.copy, &status);
        else
            walk->visit(walk->data, path->str + walk->root_size, true);
    }
}

/* Landlock does not stop chmod on the original, which could switch a test off. Who did it cannot be told,
 * so it is shown to the audit, which finds the tree's file changed under the node. */
static void *find_lost_permissions(void *data) {
    const struct view *view = data;
    const struct site *site = view->site;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, view->own);
    for (void *value; g_hash_table_iter_next(&entries, NULL, &value);) {
        struct mirrored *entry = value;
        const char *path = path_within(site->root, entry->path);
        struct stat now;
        entry->lost_permissions = path && fstatat(site->tree, path, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
                                  now.st_ino == (entry->stamps.original.inode ?: now.st_ino) &&
                                  entry->mode & ~now.st_mode & S_IRWXU;
    }
    return NULL;
}

static void visit_if_touched(G_GNUC_UNUSED void *path, void *value, void *data) {
    const struct walk *walk = data;
    const struct site *site = walk->view->site;
    struct mirrored *entry = value;
    const char *rest;
    if (!strstr(entry->path, "/.git/") && site_part_of(site, entry->path, &rest) == 0 &&
        (!entry->in_view || entry->lost_permissions))
        walk->visit(walk->data, rest, true);
    entry->in_view = false;
}

static void find_touched(struct view *view, void (*visit)(void *data, const char *path, bool exact),
                         void *data) {
    g_autoptr(GString) path = g_string_new(view->site->root);
    struct walk walk = {view, path, path->len + 1, visit, data};
    fchmod(view_root(view), 0755);
    g_autoptr(DIR) top = files_list(view_root(view), ".");
    GThread *beside = g_thread_new("original", find_lost_permissions, view);
    if (top)
        walk_copy(&walk, top);
    g_thread_join(beside);
    g_hash_table_foreach(view->own, visit_if_touched, &walk);
}

static bool was_copied(const struct view *view, const char *path) {
    g_autofree char *absolute = g_build_filename(view->site->root, path, NULL);
    return g_hash_table_contains(view->own, absolute);
}

const struct backend copy_backend = {"copy", open_copy, find_touched, was_copied, NULL};
