#include "runner/sandbox/mounts.h"

#include "runner/store/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

struct step {
    char *path; /* through its symlinks */
    int tree;   /* the mount to attach; -1 for an empty folder */
    bool is_folder, is_cover, is_moved;
};

static void clear_step(void *data) {
    struct step *step = data;
    g_free(step->path);
    descriptor_close(&step->tree);
}

static bool set_read_only(int tree, const char *path, bool is_read_only) {
    struct mount_attr change = {.attr_set = is_read_only ? MOUNT_ATTR_RDONLY : 0,
                                .attr_clr = is_read_only ? 0 : MOUNT_ATTR_RDONLY};
    return mount_setattr(tree, path, AT_EMPTY_PATH | (is_read_only ? AT_RECURSIVE : 0), &change,
                         sizeof change) == 0;
}

/* A mount that was made to be shown elsewhere. Left behind under a cover, it would still be listed, and
 * Codex's sandbox fails when it cannot reach every alias of /tmp. */
static bool is_to_be_moved(const struct mount_rule *rule) {
    struct statx status;
    return rule->kind == MOUNT_WRITABLE && rule->source && !g_str_equal(rule->source, rule->path) &&
           statx(AT_FDCWD, rule->source, 0, 0, &status) == 0 && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Every source is taken before anything is mounted, while each path still means what it does outside. */
static bool take_source(const struct mount_rule *rule, GArray *steps, GError **error) {
    const char *source = rule->source ?: rule->path;
    struct stat status;
    if (stat(source, &status) != 0)
        return true;
    struct step step = {realpath(rule->path, NULL) ?: g_strdup(rule->path), -1, S_ISDIR(status.st_mode),
                        rule->kind == MOUNT_COVERED, is_to_be_moved(rule)};
    bool is_empty_folder = rule->kind == MOUNT_COVERED && step.is_folder;
    if (!is_empty_folder)
        step.tree = open_tree(AT_FDCWD, rule->kind == MOUNT_COVERED ? "/dev/null" : source,
                              OPEN_TREE_CLOEXEC | (step.is_moved ? 0 : OPEN_TREE_CLONE | AT_RECURSIVE));
    g_array_append_val(steps, step);
    return is_empty_folder ||
           (step.tree >= 0 && (rule->kind == MOUNT_WRITABLE || set_read_only(step.tree, "", true))) ||
           fail_errno(error, "cannot bring %s into the sandbox", source);
}

static int by_depth(const void *left, const void *right) {
    return (int)strlen(((const struct step *)left)->path) - (int)strlen(((const struct step *)right)->path);
}

static bool make_point(int folder, const char *path, bool is_folder) {
    return (is_folder ? mkdirat(folder, path, 0700) : mknodat(folder, path, S_IFREG | 0600, 0)) == 0;
}

static bool carry_entry(int from, int to, const char *name) {
    char target[PATH_MAX] = "";
    if (readlinkat(from, name, target, sizeof target - 1) > 0)
        return symlinkat(target, to, name) == 0;
    g_auto(Descriptor) tree = open_tree(from, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    struct stat status;
    return tree < 0 || (fstat(tree, &status) == 0 && make_point(to, name, S_ISDIR(status.st_mode)) &&
                        move_mount(tree, "", to, name, MOVE_MOUNT_F_EMPTY_PATH) == 0);
}

/* Replaces the nearest folder above `path` by one in memory with the same entries, so that more can be added.
 */
static bool make_room(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    if (access(folder, F_OK) != 0)
        return make_room(folder);
    g_autoptr(DIR) old = files_list(AT_FDCWD, folder);
    g_auto(Descriptor) system = fsopen("tmpfs", FSOPEN_CLOEXEC);
    g_auto(Descriptor) new = system >= 0 && fsconfig(system, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
                                 ? fsmount(system, FSMOUNT_CLOEXEC, 0)
                                 : -1;
    if (!old || new < 0 || move_mount(new, "", AT_FDCWD, folder, MOVE_MOUNT_F_EMPTY_PATH) != 0)
        return false;
    for (const struct dirent *entry; (entry = files_next(old));)
        if (!carry_entry(dirfd(old), new, entry->d_name))
            return false;
    return folder[1] || (fchdir(new) == 0 && chroot(".") == 0);
}

static bool make_mount_point(const struct step *step) {
    return access(step->path, F_OK) == 0 ||
           (files_make_parent(step->path, NULL) && make_point(AT_FDCWD, step->path, step->is_folder));
}

static bool attach(const struct step *step) {
    if (step->is_cover && access(step->path, F_OK) != 0) /* it lies in one that is covered already */
        return true;
    if (step->tree < 0)
        return mount("fleetrun", step->path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700") == 0;
    if (!make_mount_point(step) && !(make_room(step->path) && make_mount_point(step)))
        return false;
    return (!step->is_moved || set_read_only(step->tree, "", false)) &&
           move_mount(step->tree, "", AT_FDCWD, step->path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool mounts_arrange(const GArray *rules, bool own_processes, GError **error) {
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    g_array_set_clear_func(steps, clear_step);
    bool is_open = false;
    for (guint i = 0; i < rules->len; i++) {
        const struct mount_rule *rule = &g_array_index(rules, struct mount_rule, i);
        if (rule->kind == MOUNT_WRITABLE && g_str_equal(rule->path, "/"))
            is_open = true;
        else if (!take_source(rule, steps, error))
            return false;
    }
    /* A sandbox inside ours writes its map of users to /proc. */
    if ((!is_open && (!set_read_only(AT_FDCWD, "/", true) || !set_read_only(AT_FDCWD, "/proc", false))) ||
        (own_processes && mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0))
        return fail_errno(error, "cannot make the sandbox's mounts");
    g_array_sort(steps, by_depth); /* it is stable */
    for (guint i = 0; i < steps->len; i++)
        if (!attach(&g_array_index(steps, struct step, i)))
            return fail_errno(error, "cannot mount %s in the sandbox",
                              g_array_index(steps, struct step, i).path);
    return true;
}
