/* A workspace as a copy, which is kept for the next workspace. What it costs follows the size of the tree. */
#include "runner/sandbox/mirror.h"

#include "runner/sandbox/namespace.h"
#include "runner/store/files.h"
#include "spec/text/path.h"

#include <errno.h>
#include <string.h>

static bool open_copy(struct workspace *workspace, GError **error) {
    workspace->own = mirror_sync(workspace, error);
    return workspace->own && (workspace->sandbox->no_namespace || namespace_make(workspace, NULL, error));
}

static void close_copy(struct workspace *workspace) {
    g_autofree char *private = g_build_filename(workspace->slot_path, SLOT_PRIVATE, NULL);
    scratch_discard(workspace->project->scratch, workspace->project->remover, private);
}

struct walk {
    const struct workspace *workspace;
    GString *path; /* in the original */
    size_t root_size;
    touched_visitor *visit;
    void *data;
};

static bool walk_copy(const struct walk *walk, int parent, const char *name, GError **error) {
    GString *path = walk->path;
    size_t size = path->len;
    g_autoptr(DIR) folder = files_list(parent, name);
    for (const struct dirent *child; folder && (child = files_next(folder)); g_string_truncate(path, size)) {
        g_string_append(g_string_append_c(path, '/'), child->d_name);
        struct stat status;
        if (g_str_equal(child->d_name, ".git"))
            continue;
        if (fstatat(dirfd(folder), child->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return fail_errno(error, "cannot read %s", path->str + walk->root_size);
        struct mirrored *entry = g_hash_table_lookup(walk->workspace->own, path->str);
        if (entry)
            entry->in_workspace = stamp_matches(entry->stamps.copy, &status);
        if (S_ISDIR(status.st_mode)
                ? !walk_copy(walk, dirfd(folder), child->d_name, error)
                : !entry && !walk->visit(walk->data, path->str + walk->root_size, true, error))
            return false;
    }
    return !errno || fail_errno(error, "cannot list %s", path->str + MIN(size, walk->root_size));
}

/* Landlock does not stop chmod on the original, which could switch a test off. Who did it cannot be told,
 * so it is shown to the audit, which finds the tree's file changed under the node. */
static void *find_lost_permissions(void *data) {
    const struct workspace *workspace = data;
    const struct project *project = workspace->project;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, workspace->own);
    for (void *value; g_hash_table_iter_next(&entries, NULL, &value);) {
        struct mirrored *entry = value;
        const char *path = path_within(project->root, entry->path);
        struct stat now;
        entry->lost_permissions = path && fstatat(project->tree, path, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
                                  now.st_ino == (entry->stamps.original.inode ?: now.st_ino) &&
                                  entry->mode & ~now.st_mode & S_IRWXU;
    }
    return NULL;
}

static void visit_if_touched(G_GNUC_UNUSED void *path, void *value, void *data) {
    const struct walk *walk = data;
    const struct project *project = walk->workspace->project;
    struct mirrored *entry = value;
    const char *rest;
    if (!strstr(entry->path, "/.git/") && sandbox_part_of(project->sandbox, entry->path, &rest) == 0 &&
        (!entry->in_workspace || entry->lost_permissions))
        walk->visit(walk->data, rest, true, NULL);
    if (entry->lost_permissions)
        g_hash_table_add(walk->workspace->weakened, entry->path + walk->root_size);
    entry->in_workspace = false;
}

static bool find_touched(struct workspace *workspace, touched_visitor *visit, void *data, GError **error) {
    g_autoptr(GString) path = g_string_new(workspace->project->root);
    struct walk walk = {workspace, path, path->len + 1, visit, data};
    fchmod(workspace->parts[0], 0755);
    GThread *beside =
        workspace->sandbox->no_namespace ? g_thread_new("original", find_lost_permissions, workspace) : NULL;
    bool ok = walk_copy(&walk, workspace->parts[0], ".", error);
    g_clear_pointer(&beside, g_thread_join);
    g_hash_table_foreach(workspace->own, visit_if_touched, &walk);
    return ok;
}

const struct backend copy_backend = {"copy", open_copy, find_touched, close_copy};
