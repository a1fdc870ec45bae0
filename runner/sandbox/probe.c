/* Finds out what this machine can confine by trying it. */
#include "runner/sandbox/backend.h"

#include "runner/sandbox/landlock.h"
#include "runner/store/files.h"
#include "spec/text/path.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* An overlay would show an empty folder in the place of another mount. */
static char *find_submount(const struct project *project) {
    FILE *table = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (const struct mntent *entry; table && !found && (entry = getmntent(table));)
        if (path_within(project->root, entry->mnt_dir) && !g_str_equal(entry->mnt_dir, project->store))
            found = g_strdup_printf("another file system is mounted at %s", entry->mnt_dir);
    if (table)
        endmntent(table);
    return found;
}

/* A user namespace knows one user and one group, and cannot edit a file of any other. */
static char *find_stranger(const struct project *project) {
    g_autoptr(DIR) top = files_list(project->tree, ".");
    struct stat status;
    for (const struct dirent *entry; top && (entry = readdir(top));)
        if (!g_str_equal(entry->d_name, "..") &&
            fstatat(project->tree, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (status.st_uid != geteuid() || status.st_gid != getegid()))
            return g_strdup_printf("%s/%s belongs to another user or group", project->root, entry->d_name);
    return NULL;
}

/* Without attributes in the upper layer, an overlay mounts and then cannot remove a folder. */
static bool mark_works(const struct workspace *workspace) {
    const char *name = workspace->sandbox->needs_user_namespace ? "user.fleetrun" : "trusted.fleetrun";
    return fsetxattr(workspace->slot, name, "", 0, 0) == 0;
}

static char *try_overlay(struct project *project) {
    g_autoptr(GError) error = NULL;
    struct workspace *workspace =
        workspace_open(project, BACKEND_OVERLAY, (struct workspace_contents){0}, &error);
    if (workspace &&
        (mkdirat(workspace_root(workspace), ".fleetrun-probe", 0700) != 0 || !mark_works(workspace)))
        fail_errno(&error, "cannot write to an overlay kept in %s", project->scratch_base);
    if (workspace)
        workspace_close(workspace);
    return error ? g_strdup(error->message) : NULL;
}

/* Why the project can have no overlay, or NULL. Also decides whether it needs a user namespace. */
static char *probe_overlay(struct project *project, struct sandbox *sandbox) {
    char *obstacle = find_submount(project);
    if (obstacle)
        return obstacle;
    g_autofree char *as_root = geteuid() == 0 ? try_overlay(project) : NULL;
    if (geteuid() == 0 && !as_root)
        return NULL;
    sandbox->needs_user_namespace = true;
    return try_overlay(project) ?: find_stranger(project);
}

/* Landlock can only allow what exists. A name with an extension is taken for a file. */
static void make_writable_folders(struct strings writable) {
    for (int i = 0; i < writable.count; i++) {
        const char *name = strrchr(writable.items[i], '/') + 1;
        if (!strchr(name + (*name == '.'), '.'))
            g_mkdir_with_parents(writable.items[i], 0777);
    }
}

void sandbox_probe(struct project *project, struct strings writable) {
    struct sandbox *sandbox = ARENA_NEW(project->arena, struct sandbox, 1);
    *sandbox = (struct sandbox){.parts = {project->root}, .n_parts = 1, .writable = writable};
    if (project->git_common && !path_within(project->root, project->git_common))
        sandbox->parts[sandbox->n_parts++] = project->git_common;
    project->sandbox = sandbox;
    make_writable_folders(writable);
    sandbox->no_landlock = arena_take(project->arena, landlock_probe());
    sandbox->no_overlay = arena_take(project->arena, probe_overlay(project, sandbox));
    sandbox->no_namespace = sandbox->no_overlay;
}
