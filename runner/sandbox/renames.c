#include "runner/sandbox/renames.h"

#include "runner/sandbox/copy_up.h"
#include "runner/store/files.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Newer architectures have only the later calls. */
#ifndef SYS_renameat
#define SYS_renameat SYS_renameat2
#endif
#ifndef SYS_rename
#define SYS_rename (-1)
#endif
/* Linux 5.19 and 6.6, which the headers may be older than. */
#define WAIT_KILLABLE (1U << 5)
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
#define WAKE_ON_SAME_PROCESSOR 1UL

static GMutex copying;

/* One of a call's two paths. */
typedef struct {
    int parent;
    char *name;
} Place;

static void place_clear(Place *place) {
    descriptor_close(&place->parent);
    g_free(place->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Place, place_clear)

/* The read ends early where the caller's memory does. */
static bool read_path(pid_t caller, __u64 address, char path[PATH_MAX]) {
    struct iovec theirs = {(void *)(uintptr_t)address, PATH_MAX}; // NOLINT(performance-no-int-to-ptr)
    ssize_t size = process_vm_readv(caller, &(struct iovec){path, PATH_MAX}, 1, &theirs, 1, 0);
    return size > 0 && memchr(path, 0, (size_t)size);
}

/* Starts from the caller's own folders, since it may have other mounts than we do. */
static Place find_place(const struct seccomp_notif *call, size_t which) {
    bool has_folders = call->data.nr != SYS_rename;
    int folder = has_folders ? (int)call->data.args[2 * which] : AT_FDCWD;
    char path[PATH_MAX];
    if (!read_path((pid_t)call->pid, call->data.args[has_folders ? 2 * which + 1 : which], path))
        return (Place){-1, NULL};
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/';)
        path[--size] = 0;
    g_autofree char *parent = g_path_get_dirname(path),
                    *link = *path == '/'         ? g_strdup_printf("/proc/%u/root", call->pid)
                            : folder == AT_FDCWD ? g_strdup_printf("/proc/%u/cwd", call->pid)
                                                 : g_strdup_printf("/proc/%u/fd/%d", call->pid, folder);
    g_auto(Descriptor) start = open(link, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_MAGICLINKS | (*path == '/' ? RESOLVE_IN_ROOT : 0)};
    return (Place){(int)syscall(SYS_openat2, start, parent, &how, sizeof how), g_path_get_basename(path)};
}

static bool is_overlay_folder(const Place *place) {
    struct stat status;
    struct statfs system;
    return place->parent >= 0 && fstatat(place->parent, place->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode) && fstatfs(place->parent, &system) == 0 &&
           system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static __u64 mount_of(const Place *place) {
    struct statx status;
    return statx(place->parent, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id : 0;
}

static void prepare(int listener, const struct seccomp_notif *call) {
    bool swaps = call->data.nr == SYS_renameat2 && call->data.args[4] & RENAME_EXCHANGE;
    for (size_t which = 0; which <= swaps; which++) {
        g_auto(Place) moved = find_place(call, which);
        if (!is_overlay_folder(&moved))
            continue;
        g_auto(Place) other = find_place(call, !which);
        /* If the caller has gone, its id may be another's by now. */
        if (mount_of(&moved) != mount_of(&other) || ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id))
            return;
        g_mutex_lock(&copying);
        copy_up_folder(moved.parent, moved.name);
        g_mutex_unlock(&copying);
    }
}

static void *serve(void *handover) {
    /* Once it is closed, calls fail rather than wait. */
    g_autofree int *given = g_async_queue_pop(handover);
    g_auto(Descriptor) listener = *given;
    g_async_queue_unref(handover);
    ioctl(listener, SET_LISTENER_FLAGS, WAKE_ON_SAME_PROCESSOR);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
            prepare(listener, &call);
            ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
        } else if (errno != EINTR && errno != ENOENT) {
            return NULL;
        }
    }
}

/* It does not ask for the architecture: another's call of the same number only goes on a little later. */
static int install_filter(unsigned flags) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rename, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags,
                        &(struct sock_fprog){G_N_ELEMENTS(steps), steps});
}

void renames_serve(void) {
    g_autoptr(GAsyncQueue) handover = g_async_queue_new();
    /* The thread comes first, or its own renames would wait for it. */
    g_autoptr(GThread) thread = g_thread_try_new("renames", serve, g_async_queue_ref(handover), NULL);
    if (!thread)
        return;
    int listener = install_filter(WAIT_KILLABLE);
    listener = listener < 0 && errno == EINVAL ? install_filter(0) : listener;
    g_async_queue_push(handover, g_memdup2(&listener, sizeof listener));
}

void renames_settle(void) {
    g_mutex_lock(&copying);
    g_mutex_unlock(&copying);
}
