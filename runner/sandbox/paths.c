/* Where a workspace's files are, for us and for its processes. */
#include "runner/sandbox/backend.h"

#include "runner/store/files.h"
#include "spec/text/path.h"

#include <errno.h>

int workspace_root(const struct workspace *workspace) {
    return workspace->parts[0];
}

int workspace_user_namespace(const struct workspace *workspace) {
    return workspace->user_namespace;
}

const char *workspace_temporary(const struct workspace *workspace) {
    return workspace->temporary;
}

const char *workspace_shown_prefix(const struct workspace *workspace) {
    return workspace->sandbox->no_namespace ? workspace->prefix : "";
}

char *workspace_borrowed_path(const struct workspace *workspace, const char *path) {
    return workspace->sandbox->no_namespace ? g_strdup(path)
                                            : g_strconcat(workspace->slot_path, "/borrowed", path, NULL);
}

static bool is_shared(const struct workspace *workspace, const char *path) {
    struct strings writable = workspace->sandbox->policy->writable;
    return path_is_under_any(path, writable.items, (size_t)writable.count) ||
           path_within(workspace->temporary, path);
}

int workspace_open_file(const struct workspace *workspace, const char *path) {
    const char *rest;
    int part = sandbox_part_of(workspace->sandbox, path, &rest),
        folder = part < 0 ? -1 : workspace->parts[part];
    for (int i = 0; folder < 0 && i < workspace->sandbox->n_private && !is_shared(workspace, path); i++)
        if ((rest = path_within(workspace->sandbox->privates[i], path)))
            folder = workspace->privates[i];
    return openat(folder < 0 ? AT_FDCWD : folder, folder < 0 ? path : rest,
                  O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool workspace_has_written(const struct workspace *workspace, const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_auto(Descriptor) file = workspace_open_file(workspace, path);
    struct stat status;
    if (file < 0)
        return errno != ENOENT && errno != ENOTDIR;
    return fstat(file, &status) != 0 || file_written_since(&status, workspace->made_at);
}
