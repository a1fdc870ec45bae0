/* A workspace as an overlay mounted at the project's own path. What it costs follows what is written,
 * whatever the size of the tree. */
#include "runner/sandbox/namespace.h"

#include "runner/store/files.h"
#include "runner/store/store.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define UPPER "upper"

static void empty_slot(struct workspace *workspace) {
    g_autoptr(DIR) slot = files_list(workspace->slot, ".");
    for (const struct dirent *entry; slot && (entry = files_next(slot));)
        if (!g_str_equal(entry->d_name, SLOT_TEMPORARY) && !g_str_equal(entry->d_name, WORKSPACE_SCRATCH))
            files_remove_at(workspace->slot, entry->d_name);
}

static bool open_overlay(struct workspace *workspace, GError **error) {
    const struct project *project = workspace->project;
    g_autofree char *frozen =
        workspace->frozen ? g_build_filename(workspace->frozen->slot_path, UPPER, NULL) : NULL;
    const char *options[MAX_PARTS];
    workspace->prefix = "";
    empty_slot(workspace);
    if (workspace->sandbox->no_overlay) /* a probe, for what a copy could have */
        return namespace_make(workspace, NULL, error);
    for (int i = 0; i < workspace->sandbox->n_parts; i++) {
        options[i] = namespace_prepare_overlay(workspace, workspace->sandbox->parts[i], i ? "git-" : "",
                                               i ? NULL : frozen);
        if (!options[i])
            return fail_errno(error, "cannot make a workspace in %s", workspace->slot_path);
    }
    /* A whiteout hides our folder without leaving one that `git clean` would fail to remove. */
    if (g_strcmp0(path_within(project->root, project->store), STORE_FOLDER) == 0)
        mknodat(workspace->slot, UPPER "/" STORE_FOLDER, S_IFCHR, 0);
    return namespace_make(workspace, options, error);
}

/* In doubt it has, which only makes more files be compared. */
static bool has_mark(const struct workspace *workspace, int folder, const char *name, const char *mark) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", folder, name);
    g_autofree char *attribute =
        g_strconcat(workspace->sandbox->needs_user_namespace ? "user" : "trusted", ".overlay.", mark, NULL);
    return lgetxattr(path, attribute, NULL, 0) >= 0 || errno != ENODATA;
}

struct walk {
    const struct workspace *workspace;
    GString *path;
    touched_visitor *visit;
    void *data;
};

/* Whatever is in the upper layer was touched. So was all below a folder that was replaced or renamed. */
static bool walk_upper(const struct walk *walk, DIR *folder, GError **error) {
    size_t size = walk->path->len;
    for (const struct dirent *entry; (entry = files_next(folder)); g_string_truncate(walk->path, size)) {
        const char *name = entry->d_name;
        g_string_append(g_string_append(walk->path, size ? "/" : ""), name);
        if (g_str_equal(name, ".git"))
            continue;
        g_autoptr(DIR) below = files_list(dirfd(folder), name);
        bool is_merged = below && !has_mark(walk->workspace, dirfd(folder), name, "opaque") &&
                         !has_mark(walk->workspace, dirfd(folder), name, "redirect");
        if (!(is_merged ? walk_upper(walk, below, error)
                        : walk->visit(walk->data, walk->path->str, false, error)))
            return false;
    }
    return !errno || fail_errno(error, "cannot list %s in the workspace", walk->path->str);
}

static bool find_touched(struct workspace *workspace, touched_visitor *visit, void *data, GError **error) {
    g_autoptr(GString) path = g_string_new(NULL);
    fchmodat(workspace->slot, UPPER, S_IRWXU, 0);
    g_autoptr(DIR) upper = files_list(workspace->slot, UPPER);
    return upper ? walk_upper(&(struct walk){workspace, path, visit, data}, upper, error)
                 : visit(data, "", false, error);
}

static void close_overlay(struct workspace *workspace) {
    scratch_discard(workspace->project->scratch, workspace->project->remover, workspace->slot_path);
}

const struct backend overlay_backend = {"overlay", open_overlay, find_touched, close_overlay};
