/* Finds out what this machine can confine by trying it. */
#include "runner/sandbox/backend.h"

#include "runner/sandbox/landlock.h"
#include "runner/sandbox/places.h"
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

static void note_lacks(struct project *project, struct sandbox *sandbox, const struct workspace *workspace) {
    g_autoptr(GString) shared = g_string_new(NULL);
    for (int i = 0; i < sandbox->n_private; i++)
        if (workspace->privates[i] < 0)
            g_string_append_printf(shared, "%s%s", shared->len ? ", " : "jobs share ", sandbox->privates[i]);
    sandbox->no_private =
        shared->len
            ? arena_take(project->arena, g_strconcat(shared->str, " (no overlay can be mounted there)", NULL))
            : NULL;
    sandbox->no_own_processes =
        workspace->proc_failure
            ? arena_take(project->arena,
                         g_strdup_printf("jobs see other processes (/proc cannot be mounted: %s)",
                                         g_strerror(workspace->proc_failure)))
            : NULL;
}

/* Tries a namespace, with an overlay on the project unless that is ruled out already. */
static char *try_workspace(struct project *project, struct sandbox *sandbox, bool as_user) {
    g_autoptr(GError) error = NULL;
    sandbox->needs_user_namespace = as_user;
    struct workspace *workspace =
        workspace_open(project, BACKEND_OVERLAY, (struct workspace_contents){0}, &error);
    if (workspace && !sandbox->no_overlay &&
        (mkdirat(workspace_root(workspace), ".fleetrun-probe", 0700) != 0 || !mark_works(workspace)))
        fail_errno(&error, "cannot write to an overlay kept in %s", project->scratch_base);
    if (workspace) {
        note_lacks(project, sandbox, workspace);
        workspace_close(workspace);
    }
    return error ? g_strdup(error->message) : NULL;
}

/* Why not, or NULL. Also decides whether it needs a user namespace. */
static const char *try_either_way(struct project *project, struct sandbox *sandbox) {
    g_autofree char *as_root = geteuid() == 0 ? try_workspace(project, sandbox, false) : NULL;
    return geteuid() == 0 && !as_root ? NULL
                                      : arena_take(project->arena, try_workspace(project, sandbox, true));
}

/* Ubuntu's rule shows only as a refusal of the first thing done in the namespace. */
static const char *blame_apparmor(struct project *project, const char *reason) {
    g_autofree char *rule = NULL;
    g_file_get_contents("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", &rule, NULL, NULL);
    if (!reason || !rule || *rule != '1' || geteuid() == 0)
        return reason;
    return arena_take(project->arena,
                      g_strconcat(reason, "; AppArmor allows one only with the profile in docs/ci.md", NULL));
}

static void find_privates(struct project *project, struct sandbox *sandbox) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *path = (const char *[]){"/tmp", "/var/tmp", "/dev/shm", project->temporary, NULL};
         *path; path++)
        g_ptr_array_add(paths, g_strdup(*path));
    for (const char *const *name = (const char *[]){".cache", ".npm", NULL}; *name; name++) {
        g_autofree char *usual = g_build_filename(g_get_home_dir(), *name, NULL);
        mkdir(usual, 0700); /* a tool could not create it */
    }
    guint temporary = paths->len;
    places_list_caches(places_of_user, true, paths);
    for (guint i = 0; i < paths->len && sandbox->n_private < MAX_PRIVATE; i++) {
        g_autofree char *real =
            g_file_test(paths->pdata[i], G_FILE_TEST_IS_DIR) ? path_resolve(paths->pdata[i], "/") : NULL;
        if (real && !path_is_under_any(real, sandbox->privates, (size_t)sandbox->n_private) &&
            !path_is_under_any(real, sandbox->parts, (size_t)sandbox->n_parts) &&
            !path_is_under_any(real, sandbox->policy->writable.items,
                               (size_t)sandbox->policy->writable.count))
            sandbox->privates[sandbox->n_private++] = arena_string(project->arena, real);
        sandbox->n_temporary = i < temporary ? sandbox->n_private : sandbox->n_temporary;
    }
}

static void find_tokens(struct project *project, struct sandbox *sandbox) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    places_list_settings(places_of_user, paths);
    sandbox->settings = ARENA_NEW(project->arena, struct settings_file, paths->len);
    for (guint i = 0; i < paths->len; i++) {
        const char *rest = arena_take(project->arena, places_without_tokens(paths->pdata[i]));
        if (rest)
            sandbox->settings[sandbox->n_settings++] =
                (struct settings_file){arena_take(project->arena, path_resolve(paths->pdata[i], "/")), rest};
    }
}

/* Only what exists can be allowed. A name with an extension is taken for a file. */
static void make_writable_folders(struct strings writable) {
    for (int i = 0; i < writable.count; i++) {
        const char *name = strrchr(writable.items[i], '/') + 1;
        if (!strchr(name + (*name == '.'), '.'))
            g_mkdir_with_parents(writable.items[i], 0777);
    }
}

void sandbox_probe(struct project *project, const struct policy *policy) {
    struct sandbox *sandbox = ARENA_NEW(project->arena, struct sandbox, 1);
    *sandbox =
        (struct sandbox){.parts = {project->root}, .n_parts = 1, .policy = policy, .is_being_probed = true};
    if (project->git_common && !path_within(project->root, project->git_common))
        sandbox->parts[sandbox->n_parts++] = project->git_common;
    project->sandbox = sandbox;
    make_writable_folders(policy->writable);
    find_privates(project, sandbox);
    find_tokens(project, sandbox);
    sandbox->no_landlock = arena_take(project->arena, landlock_probe());
    sandbox->no_overlay =
        arena_take(project->arena, find_submount(project)) ?: try_either_way(project, sandbox);
    if (!sandbox->no_overlay && sandbox->needs_user_namespace)
        sandbox->no_overlay = arena_take(project->arena, find_stranger(project));
    sandbox->no_namespace =
        sandbox->no_overlay ? blame_apparmor(project, try_either_way(project, sandbox)) : NULL;
    sandbox->is_being_probed = false;
}
