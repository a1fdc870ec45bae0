#include "runner/sandbox/namespace.h"

#include "runner/store/files.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HELPER_STACK_SIZE = 256 << 10 };

/* All that the helper needs is made beforehand, because it runs in our memory and may only make system calls.
 */
struct mounting {
    struct workspace *workspace;
    const char *user_map, *group_map; /* NULL without a user namespace */
    const char *const *options;
    const char *private_options[MAX_PRIVATE], *private_mounts[MAX_PRIVATE];
    const char *failed; /* the step that did */
    int cause;
};

static bool write_setting(const char *path, const char *text) {
    g_auto(Descriptor) fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static int mount_overlay(const char *at, const char *options) {
    return options && mount("fleetrun", at, "overlay", 0, options) == 0 ? files_open_folder(AT_FDCWD, at)
                                                                        : -1;
}

static const char *mount_all(const struct mounting *mounting) {
    struct workspace *workspace = mounting->workspace;
    const struct sandbox *sandbox = workspace->sandbox;
    if (mounting->user_map && !(write_setting("/proc/self/setgroups", "deny") &&
                                write_setting("/proc/self/uid_map", mounting->user_map) &&
                                write_setting("/proc/self/gid_map", mounting->group_map)))
        return "map the user into a namespace";
    if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &(struct mount_attr){.propagation = MS_SLAVE},
                      sizeof(struct mount_attr)) != 0 ||
        chdir(workspace->slot_path) != 0)
        return "make mounts private";
    /* One that cannot be had is shared, as the run will have said. */
    for (int i = 0; i < sandbox->n_private; i++)
        workspace->privates[i] = mount_overlay(mounting->private_mounts[i], mounting->private_options[i]);
    /* Last to first, since git's data may hold the worktree but never the reverse. */
    for (int i = mounting->options ? sandbox->n_parts : 0; i-- > 0;)
        if ((workspace->parts[i] = mount_overlay(sandbox->parts[i], mounting->options[i])) < 0)
            return "mount an overlay";
    if (sandbox->is_being_probed &&
        mount("proc", SLOT_PRIVATE "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0)
        workspace->proc_failure = errno;
    workspace->mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    workspace->user_namespace = mounting->user_map ? open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC) : -1;
    return workspace->mounts < 0 || (mounting->user_map && workspace->user_namespace < 0)
               ? "keep the namespace"
               : NULL;
}

static int run_helper(void *data) {
    struct mounting *mounting = data;
    mounting->failed = mount_all(mounting);
    mounting->cause = errno;
    return 0;
}

/* The layers go by short names in the slot, as mount options have no way to quote a path. */
const char *namespace_prepare_overlay(struct workspace *workspace, const char *folder, const char *stem,
                                      const char *frozen) {
    g_autofree char *lower = g_strconcat(stem, "lower", NULL), *upper = g_strconcat(stem, "upper", NULL),
                    *work = g_strconcat(stem, "work", NULL);
    struct stat top;
    if ((frozen && symlinkat(frozen, workspace->slot, "frozen") != 0) || stat(folder, &top) != 0 ||
        symlinkat(folder, workspace->slot, lower) != 0 || mkdirat(workspace->slot, upper, 0700) != 0 ||
        mkdirat(workspace->slot, work, 0700) != 0)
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

/* Its work folder serves as the mount point too, since nothing else looks into that. */
char *namespace_private_mount(const struct workspace *workspace, int index) {
    return g_strdup_printf("%s/" SLOT_PRIVATE "/%dwork", workspace->slot_path, index);
}

bool namespace_make(struct workspace *workspace, const char *const *options, GError **error) {
    const struct sandbox *sandbox = workspace->sandbox;
    bool as_user = sandbox->needs_user_namespace;
    g_autofree char *user = g_strdup_printf("%u %u 1", geteuid(), geteuid()),
                    *group = g_strdup_printf("%u %u 1", getegid(), getegid());
    struct mounting mounting = {workspace, as_user ? user : NULL, group, options,
                                .failed = "finish mounting"};
    if (!files_remove_at(workspace->slot, SLOT_PRIVATE) ||
        mkdirat(workspace->slot, SLOT_PRIVATE, 0700) != 0 ||
        (sandbox->is_being_probed && mkdirat(workspace->slot, SLOT_PRIVATE "/proc", 0700) != 0))
        return fail_errno(error, "cannot make a workspace in %s", workspace->slot_path);
    for (int i = 0; i < sandbox->n_private; i++) {
        g_autofree char *stem = g_strdup_printf(SLOT_PRIVATE "/%d", i);
        mounting.private_options[i] = namespace_prepare_overlay(workspace, sandbox->privates[i], stem, NULL);
        mounting.private_mounts[i] = arena_take(workspace->arena, namespace_private_mount(workspace, i));
    }
    /* Sharing our descriptors lets the helper leave us the mounts, with no program to load and nothing to
     * pass. */
    g_autofree char *stack = g_malloc(HELPER_STACK_SIZE);
    pid_t helper = clone(run_helper, stack + HELPER_STACK_SIZE,
                         CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_NEWNS | (as_user ? CLONE_NEWUSER : 0) |
                             (sandbox->is_being_probed ? CLONE_NEWPID : 0) | SIGCHLD,
                         &mounting);
    if (helper < 0)
        return fail_errno(error, "cannot make a %s namespace", as_user ? "user" : "mount");
    waitpid(helper, NULL, 0);
    errno = mounting.cause;
    return !mounting.failed || fail_errno(error, "cannot %s", mounting.failed);
}
