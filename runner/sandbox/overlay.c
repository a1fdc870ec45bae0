/* A workspace as an overlay mounted at the project's own path, in a mount namespace that only descriptors
 * keep alive. What it costs follows what is written, whatever the size of the tree. */
#include "runner/sandbox/backend.h"

#include "runner/store/files.h"
#include "runner/store/store.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { HELPER_STACK_SIZE = 256 << 10 };

/* All that the helper needs is made beforehand, because it runs in our memory and may only make system calls.
 */
struct mounting {
    struct workspace *workspace;
    const char *user_map, *group_map; /* NULL without a user namespace */
    const char *options[MAX_PARTS];
    bool store_is_gone; /* from the overlay, so that nothing need be mounted over it */
    const char *failed; /* the step that did */
    int cause;
};

static bool write_setting(const char *path, const char *text) {
    g_auto(Descriptor) fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static const char *mount_parts(const struct mounting *mounting) {
    struct workspace *workspace = mounting->workspace;
    const struct project *project = workspace->project;
    if (mounting->user_map && !(write_setting("/proc/self/setgroups", "deny") &&
                                write_setting("/proc/self/uid_map", mounting->user_map) &&
                                write_setting("/proc/self/gid_map", mounting->group_map)))
        return "map the user into a namespace";
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0 || chdir(workspace->slot_path) != 0)
        return "make mounts private";
    /* Last to first, since git's data may hold the worktree but never the reverse. */
    for (int i = workspace->sandbox->n_parts; i-- > 0;)
        if (mount("fleetrun", workspace->sandbox->parts[i], "overlay", 0, mounting->options[i]) != 0 ||
            (workspace->parts[i] = files_open_folder(AT_FDCWD, workspace->sandbox->parts[i])) < 0)
            return "mount an overlay";
    if ((!mounting->store_is_gone && mount("fleetrun", project->store, "tmpfs", 0, "mode=0755") != 0 &&
         errno != ENOENT) ||
        mount("fleetrun", project->scratch_base, "tmpfs", 0, "mode=0700") != 0)
        return "hide the other workspaces";
    workspace->mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    workspace->user_namespace = mounting->user_map ? open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC) : -1;
    return workspace->mounts < 0 || (mounting->user_map && workspace->user_namespace < 0)
               ? "keep the namespace"
               : NULL;
}

static int run_helper(void *data) {
    struct mounting *mounting = data;
    mounting->failed = mount_parts(mounting);
    mounting->cause = errno;
    return 0;
}

/* The layers go by short names in the slot, as mount options have no way to quote a path. */
static const char *prepare_part(struct workspace *workspace, int part) {
    g_autofree char *lower = g_strdup_printf("lower%d", part), *upper = g_strdup_printf("upper%d", part),
                    *work = g_strdup_printf("work%d", part);
    g_autofree char *frozen =
        workspace->frozen && !part ? g_build_filename(workspace->frozen->slot_path, upper, NULL) : NULL;
    struct stat top;
    if ((frozen && symlinkat(frozen, workspace->slot, "frozen") != 0) ||
        stat(workspace->sandbox->parts[part], &top) != 0 ||
        symlinkat(workspace->sandbox->parts[part], workspace->slot, lower) != 0 ||
        mkdirat(workspace->slot, upper, 0700) != 0 || mkdirat(workspace->slot, work, 0700) != 0)
        return NULL;
    (void)!fchownat(workspace->slot, upper, top.st_uid, top.st_gid, 0);
    fchmodat(workspace->slot, upper, top.st_mode & 07777, 0);
    /* Without redirect_dir, which a user namespace is refused, renaming a folder gives EXDEV. */
    return arena_take(
        workspace->arena,
        g_strdup_printf("lowerdir=%s%s,upperdir=%s,workdir=%s,volatile,index=off,metacopy=off,%s",
                        frozen ? "frozen:" : "", lower, upper, work,
                        workspace->sandbox->needs_user_namespace ? "userxattr" : "redirect_dir=on"));
}

static void empty_slot(struct workspace *workspace) {
    g_autoptr(DIR) slot = files_list(workspace->slot, ".");
    for (const struct dirent *entry; slot && (entry = files_next(slot));)
        if (!g_str_equal(entry->d_name, SLOT_TEMPORARY) && !g_str_equal(entry->d_name, WORKSPACE_SCRATCH))
            files_remove_at(workspace->slot, entry->d_name);
}

static bool open_overlay(struct workspace *workspace, GError **error) {
    bool as_user = workspace->sandbox->needs_user_namespace;
    g_autofree char *user = g_strdup_printf("%u %u 1", geteuid(), geteuid()),
                    *group = g_strdup_printf("%u %u 1", getegid(), getegid());
    struct mounting mounting = {workspace, as_user ? user : NULL, group, .failed = "finish mounting"};
    workspace->prefix = "";
    empty_slot(workspace);
    for (int i = 0; i < workspace->sandbox->n_parts; i++) {
        mounting.options[i] = prepare_part(workspace, i);
        if (!mounting.options[i])
            return fail_errno(error, "cannot make a workspace in %s", workspace->slot_path);
    }
    /* A whiteout hides our folder without leaving one that `git clean` would fail to remove. */
    mounting.store_is_gone =
        g_strcmp0(path_within(workspace->project->root, workspace->project->store), STORE_FOLDER) == 0 &&
        mknodat(workspace->slot, "upper0/" STORE_FOLDER, S_IFCHR, 0) == 0;
    /* Sharing our descriptors lets the helper leave us the mounts, with no program to load and nothing to
     * pass. */
    g_autofree char *stack = g_malloc(HELPER_STACK_SIZE);
    pid_t helper =
        clone(run_helper, stack + HELPER_STACK_SIZE,
              CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_NEWNS | (as_user ? CLONE_NEWUSER : 0) | SIGCHLD,
              &mounting);
    if (helper < 0)
        return fail_errno(error, "cannot make a %s namespace", as_user ? "user" : "mount");
    waitpid(helper, NULL, 0);
    errno = mounting.cause;
    return !mounting.failed || fail_errno(error, "cannot %s", mounting.failed);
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
    fchmodat(workspace->slot, "upper0", S_IRWXU, 0);
    g_autoptr(DIR) upper = files_list(workspace->slot, "upper0");
    return upper ? walk_upper(&(struct walk){workspace, path, visit, data}, upper, error)
                 : visit(data, "", false, error);
}

const struct backend overlay_backend = {"overlay", open_overlay, find_touched, empty_slot};
