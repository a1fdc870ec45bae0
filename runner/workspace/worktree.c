#include "runner/workspace/worktree.h"

#include "runner/process/spawn.h"
#include "runner/store/files.h"
#include "runner/store/store.h"
#include "runner/workspace/blobs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Root should not leave files of its own in someone else's project. */
static void inherit_owner(int folder, const char *name, const struct stat *from) {
    if (geteuid() == 0)
        (void)!fchownat(folder, name, from->st_uid, from->st_gid, AT_SYMLINK_NOFOLLOW);
}

static int open_parent(int root, const char *path, bool create) {
    int folder = strchr(path, '/') ? root : fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        g_autofree char *name = g_strndup(path, (size_t)(slash - path));
        int above = folder;
        G_GNUC_UNUSED g_auto(Descriptor) opened = above == root ? -1 : above;
        struct stat owner;
        folder = files_open_folder(above, name);
        if (folder < 0 && errno == ENOENT && create && (mkdirat(above, name, 0777) == 0 || errno == EEXIST) &&
            fstat(above, &owner) == 0) {
            inherit_owner(above, name, &owner);
            folder = files_open_folder(above, name);
        }
    }
    return folder;
}

static const char *leaf_of(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

bool worktree_stat(int root, const char *path, struct stat *status) {
    g_auto(Descriptor) folder = open_parent(root, path, false);
    return folder >= 0 && fstatat(folder, leaf_of(path), status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
}

static GBytes *read_content(int folder, const char *name, bool is_link) {
    if (is_link) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(folder, name, target, sizeof target);
        return size < 0 ? NULL : g_bytes_new(target, (size_t)size);
    }
    g_auto(Descriptor) file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return file < 0 ? NULL : files_map_fd(file);
}

bool worktree_read(int root, const char *path, struct version *version, GBytes **content, GError **error) {
    *version = (struct version){0};
    g_auto(Descriptor) folder = open_parent(root, path, false);
    struct stat status;
    if (folder < 0 || fstatat(folder, leaf_of(path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || errno == ENOTDIR || fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return true;
    g_autoptr(GBytes) bytes = read_content(folder, leaf_of(path), S_ISLNK(status.st_mode));
    if (!bytes)
        return fail_errno(error, "cannot read %s", path);
    *version = (struct version){status.st_mode & (S_IFMT | 0777),
                                digest_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))};
    if (content)
        *content = g_steal_pointer(&bytes);
    return true;
}

bool worktree_is_private(const char *path) {
    g_autofree char *slashed = g_strconcat("/", path, "/", NULL);
    return strcasestr(slashed, "/.git/") || strstr(slashed, "/" STORE_FOLDER "/");
}

static bool list_at(int parent, const char *name, GString *path, bool (*visit)(void *, const char *),
                    void *data) {
    g_autoptr(DIR) folder = files_list(parent, name);
    if (!folder)
        return (errno != ENOTDIR && errno != EACCES) || visit(data, path->str);
    size_t size = path->len;
    bool more = true;
    for (const struct dirent *entry; more && (entry = files_next(folder)); g_string_truncate(path, size)) {
        g_string_append(g_string_append(path, size ? "/" : ""), entry->d_name);
        if (entry->d_name[0] == '.' && worktree_is_private(entry->d_name))
            continue;
        more = entry->d_type == DT_REG ? visit(data, path->str)
                                       : list_at(dirfd(folder), entry->d_name, path, visit, data);
    }
    return more;
}

bool worktree_list(int root, const char *path, bool (*visit)(void *data, const char *path), void *data) {
    g_auto(Descriptor) parent = open_parent(root, path, false);
    g_autoptr(GString) text = g_string_new(path);
    return parent < 0 || list_at(parent, *path ? leaf_of(path) : ".", text, visit, data);
}

static bool remove_if_empty(int parent, const char *name) {
    g_autoptr(DIR) folder = files_list(parent, name);
    for (const struct dirent *entry; folder && (entry = files_next(folder));)
        remove_if_empty(dirfd(folder), entry->d_name);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* As under git, a folder goes with its last file. */
static bool remove_version(int root, const char *path, bool sync, GError **error) {
    g_autofree char *rest = g_strdup(path);
    for (int flags = 0;; flags = AT_REMOVEDIR) {
        g_auto(Descriptor) folder = open_parent(root, rest, false);
        if ((folder < 0 || unlinkat(folder, leaf_of(rest), flags) != 0) && errno != ENOENT)
            return flags || errno == ENOTDIR || errno == EISDIR ||
                   fail_errno(error, "cannot remove %s", path);
        if (sync && folder >= 0)
            fsync(folder);
        if (!strchr(rest, '/'))
            return true;
        *strrchr(rest, '/') = '\0';
    }
}

struct writing {
    const struct version *version;
    GBytes *content;
    gint64 time; /* to give the file; 0 for the present */
    bool sync;
};

static bool write_partial(int folder, const struct writing *writing) {
    const struct version *version = writing->version;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {writing->time / G_USEC_PER_SEC, writing->time % G_USEC_PER_SEC * 1000}};
    size_t size;
    const char *bytes = g_bytes_get_data(writing->content, &size);
    unlinkat(folder, WORKTREE_PARTIAL, 0);
    if (S_ISLNK(version->mode)) {
        g_autofree char *target = g_strndup(bytes ?: "", size);
        return symlinkat(target, folder, WORKTREE_PARTIAL) == 0;
    }
    g_auto(Descriptor) file = openat(folder, WORKTREE_PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 && files_write_all(file, bytes, size, "", NULL) &&
           fchmod(file, version->mode & 0777) == 0 && (!writing->time || futimens(file, times) == 0) &&
           (!writing->sync || fsync(file) == 0);
}

static bool put_version(int root, const char *path, const struct writing *writing, GError **error) {
    g_auto(Descriptor) folder = open_parent(root, path, true);
    const char *name = leaf_of(path);
    struct stat old;
    if (folder < 0 || (fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) != 0 && fstat(folder, &old) != 0))
        return fail_errno(error, "cannot write %s", path);
    if (S_ISDIR(old.st_mode))
        remove_if_empty(folder, name);
    /* Other threads and runs may be writing in this folder, and there is one name for a partial file. */
    g_auto(Descriptor) lock = files_open_folder(folder, ".");
    flock(lock, LOCK_EX);
    bool written = write_partial(folder, writing);
    if (writing->version->mode & S_IXUSR)
        spawn_await_starts();
    inherit_owner(folder, WORKTREE_PARTIAL, &old);
    if (written && renameat(folder, WORKTREE_PARTIAL, folder, name) == 0 &&
        (!writing->sync || fsync(folder) == 0))
        return true;
    fail_errno(error, "cannot write %s", path);
    unlinkat(folder, WORKTREE_PARTIAL, 0);
    return false;
}

bool worktree_put(int root, const struct edit *edit, GBytes *content, GError **error) {
    return put_version(root, edit->path, &(struct writing){.version = &edit->after, .content = content},
                       error);
}

static bool put_stored(int root, const char *path, struct writing writing, const char *blobs,
                       GError **error) {
    g_autoptr(GBytes) content = writing.content = blob_load(blobs, &writing.version->digest, error);
    return content && put_version(root, path, &writing, error);
}

bool worktree_apply(int root, struct edits edits, const char *blobs, unsigned flags, GError **error) {
    bool sync_each = flags & APPLY_DURABLY && edits.count <= MOST_SYNCED_SINGLY;
    gint64 now = g_get_real_time();
    /* Removals come first, to clear the way for a folder that replaces a file, and the reverse. */
    for (int putting = 0; edits.count && putting <= 1; putting++) {
        for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
            const struct version *version = flags & APPLY_BACKWARDS ? &edit->before : &edit->after;
            struct writing writing = {version, NULL, now + edit->layer, sync_each};
            if (putting ? version->mode && !put_stored(root, edit->path, writing, blobs, error)
                        : !version->mode && !remove_version(root, edit->path, sync_each, error))
                return false;
        }
    }
    return sync_each || !(flags & APPLY_DURABLY) || syncfs(root) == 0 ||
           fail_errno(error, "cannot save the project's files");
}
