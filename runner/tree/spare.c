#include "runner/tree/spare.h"

#include "runner/store/files.h"
#include "runner/tree/worktree.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* Ends the name that the old file has between two plain renames. */
#define IN_TRANSIT "~"

static bool rename_below(int root, const char *from, const char *to, unsigned flags) {
    g_auto(Descriptor) source = worktree_open_parent(root, from, false);
    g_auto(Descriptor) target = source < 0 ? -1 : worktree_open_parent(root, to, flags != RENAME_EXCHANGE);
    if (target >= 0 && flags == RENAME_NOREPLACE)
        worktree_remove_if_empty(target, worktree_leaf(to));
    return target >= 0 && renameat2(source, worktree_leaf(from), target, worktree_leaf(to), flags) == 0;
}

bool spare_move(int root, const char *from, const char *to) {
    if (rename_below(root, from, to, RENAME_NOREPLACE))
        return true;
    /* A file system that lacks the flag, such as NFS, says so only once the kernel has found `to` free. */
    return errno == EINVAL && rename_below(root, from, to, 0);
}

bool spare_exchange(int root, const char *spare, const char *path) {
    if (rename_below(root, spare, path, RENAME_EXCHANGE))
        return true;
    g_autofree char *old = g_strconcat(spare, IN_TRANSIT, NULL);
    if (errno != EINVAL || !spare_move(root, path, old))
        return false;
    bool placed = spare_move(root, spare, path);
    int cause = errno;
    spare_recover(root, spare, path);
    errno = cause;
    return placed;
}

void spare_recover(int root, const char *spare, const char *path) {
    g_autofree char *old = g_strconcat(spare, IN_TRANSIT, NULL);
    /* If both places are taken, the spare is still our own new version, of which there is a copy. */
    if (worktree_stat(root, old, &(struct stat){0}) && !spare_move(root, old, spare) &&
        !spare_move(root, old, path))
        rename_below(root, old, spare, 0);
}

bool spare_await_writers(int root, const char *path, gint64 deadline) {
    g_auto(Descriptor) folder = worktree_open_parent(root, path, false);
    g_auto(Descriptor) file =
        openat(folder, worktree_leaf(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* A lease is refused while anyone may write. Its signal must be one that is ignored. */
    fcntl(file, F_SETSIG, SIGURG);
    while (fcntl(file, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN) {
        if (g_get_monotonic_time() > deadline)
            return false;
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    fcntl(file, F_SETLEASE, F_UNLCK);
    return true;
}
