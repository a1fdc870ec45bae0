#include "runner/tree/scratch.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "spec/text/path.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PROJECT_NOTE "project"

/* A copy of fewer than about 2,000 files is made again faster than it is worth keeping. */
enum { SMALLEST_KEPT_MANIFEST = 128 << 10 };
/* With more than these being removed, jobs wait, so that the disk does not fill. */
enum { MAX_DISCARDED = 4 };

static bool is_own_folder(const struct stat *status) {
    return S_ISDIR(status->st_mode) && status->st_uid == geteuid();
}

static bool is_usable(const char *root, const char *folder) {
    g_autofree char *real = path_resolve(folder, "/");
    return !g_str_equal(real, root) && !path_within(root, real) && access(real, W_OK | X_OK) == 0;
}

/* A lock on a folder holds only on the machine that took it, so on a file system that others may share, such
 * as a cluster's homes, each machine keeps to a folder of its own. */
static char *own_part_of(const char *base) {
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const unsigned long local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                          ZFS_MAGIC};
    struct statfs system = {0};
    statfs(base, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((unsigned long)system.f_type == local[i])
            return g_strdup(base);
    char *own = g_build_filename(base, g_get_host_name(), NULL);
    mkdir(own, 0700);
    return own;
}

char *scratch_find_base(const char *root, bool create) {
    g_autofree char *name = g_strdup_printf("fleetrun-%u", geteuid());
    const char *parents[] = {g_get_user_state_dir(), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autofree char *parent = path_resolve(parents[i], "/"),
                        *base = g_build_filename(parent, i ? name : "fleetrun", NULL);
        struct stat status;
        if (!path_within(root, base) && (!create || g_mkdir_with_parents(base, 0700) == 0) &&
            lstat(base, &status) == 0 && is_own_folder(&status) && is_usable(root, base))
            return own_part_of(base);
    }
    return NULL;
}

char *scratch_of(const char *base, const char *root) {
    return g_strdup_printf("%s/%.16s", base, digest_of(root, strlen(root)).hex);
}

static char *temporaries_in(const char *folder) {
    return g_strdup_printf("%s/fleetrun-tmp%u", folder, geteuid());
}

/* Anyone can take the name first. */
static bool has_room(const char *folder) {
    g_autofree char *path = temporaries_in(folder);
    struct stat status;
    return lstat(path, &status) != 0 || is_own_folder(&status);
}

const char *scratch_find_temporary(const char *root) {
    const char *folders[] = {g_get_tmp_dir(), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        if (is_usable(root, folders[i]) && has_room(folders[i]))
            return folders[i];
    return NULL;
}

char *scratch_find_temporaries(const char *temporary) {
    g_autofree char *path = temporaries_in(temporary);
    struct stat status;
    mkdir(path, 0700);
    if (lstat(path, &status) != 0)
        return NULL;
    errno = EACCES;
    return is_own_folder(&status) ? g_steal_pointer(&path) : NULL;
}

void slot_remove_temporary(int slot) {
    char path[PATH_MAX] = "";
    if (readlinkat(slot, SLOT_TEMPORARY, path, sizeof path - 1) > 0 && strstr(path, "/fleetrun."))
        files_remove(path, NULL);
    unlinkat(slot, SLOT_TEMPORARY, 0);
}

/* Fails with EWOULDBLOCK if the folder is in use, and with ENOENT if it has been removed. */
static int try_slot(const char *path) {
    g_auto(Descriptor) slot = files_open_folder(AT_FDCWD, path);
    struct stat held, named;
    if (slot < 0 || flock(slot, LOCK_EX | LOCK_NB) != 0 || fstat(slot, &held) != 0 || stat(path, &named) != 0)
        return -1;
    errno = ENOENT;
    return held.st_ino == named.st_ino ? g_steal_fd(&slot) : -1;
}

int slot_claim(const char *scratch, const char *root, const char *kind, char **path, GError **error) {
    enum { MAX_SLOTS = 100 * 1000 };
    for (int number = 1; number < MAX_SLOTS; number++) {
        g_autofree char *candidate = g_strdup_printf("%s/%s-%d", scratch, kind, number);
        /* In two steps, since GLib fails on a slot that is discarded while it looks. */
        if ((g_mkdir_with_parents(scratch, 0700) != 0 || mkdir(candidate, 0700) != 0) && errno != ENOENT &&
            errno != EEXIST)
            break;
        int slot = try_slot(candidate);
        if (slot < 0 && (errno == EWOULDBLOCK || errno == ENOENT))
            continue;
        if (slot < 0)
            break;
        g_autofree char *note = g_build_filename(scratch, PROJECT_NOTE, NULL);
        (void)!symlink(root, note);
        slot_remove_temporary(slot);
        *path = g_steal_pointer(&candidate);
        return slot;
    }
    fail_errno(error, "cannot make a workspace in %s", scratch);
    return -1;
}

static void remove_discarded(void *path, G_GNUC_UNUSED void *unused) {
    files_remove(path, NULL);
    g_free(path);
}

GThreadPool *scratch_remover_new(void) {
    return g_thread_pool_new(remove_discarded, NULL, MAX_DISCARDED, false, NULL);
}

/* Beside the slots, where a sweep finds it if we die. */
void scratch_discard(const char *scratch, GThreadPool *remover, const char *folder) {
    g_autofree char *name = g_uuid_string_random(), *aside = g_build_filename(scratch, name, NULL);
    if (!g_thread_pool_unprocessed(remover) && rename(folder, aside) == 0)
        g_thread_pool_push(remover, g_steal_pointer(&aside), NULL);
    else
        files_remove(folder, NULL);
}

static void sweep_slots(const char *scratch, bool keep_large_copies) {
    g_autoptr(DIR) slots = files_list(AT_FDCWD, scratch);
    bool empty = true;
    for (const struct dirent *entry; slots && (entry = files_next(slots));) {
        if (g_str_equal(entry->d_name, PROJECT_NOTE))
            continue;
        g_autofree char *path = g_build_filename(scratch, entry->d_name, NULL);
        g_auto(Descriptor) slot = try_slot(path);
        struct stat manifest;
        if (slot >= 0)
            slot_remove_temporary(slot);
        bool kept = slot < 0 || faccessat(slot, BLOBS_OWNER, F_OK, 0) == 0 ||
                    (keep_large_copies && fstatat(slot, SLOT_MANIFEST, &manifest, 0) == 0 &&
                     manifest.st_size >= SMALLEST_KEPT_MANIFEST);
        empty &= !kept && files_remove(path, NULL);
    }
    if (slots && empty && unlinkat(dirfd(slots), PROJECT_NOTE, 0) == 0)
        rmdir(scratch);
}

static void sweep_departed(const char *base) {
    g_autoptr(DIR) projects = files_list(AT_FDCWD, base);
    for (const struct dirent *entry; projects && (entry = files_next(projects));) {
        g_autofree char *scratch = g_build_filename(base, entry->d_name, NULL),
                        *note = g_build_filename(scratch, PROJECT_NOTE, NULL);
        if (g_file_test(note, G_FILE_TEST_IS_SYMLINK) && !g_file_test(note, G_FILE_TEST_EXISTS))
            sweep_slots(scratch, false);
    }
}

void scratch_sweep(const char *base, const char *root, bool keep_large_copies) {
    g_autofree char *scratch = scratch_of(base, root);
    sweep_slots(scratch, keep_large_copies);
    sweep_departed(base);
}
