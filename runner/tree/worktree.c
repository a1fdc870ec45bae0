#include "runner/tree/worktree.h"

#include "runner/process/spawn.h"
#include "runner/store/files.h"
#include "runner/store/hashing.h"
#include "runner/store/store.h"
#include "runner/tree/blobs.h"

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

int worktree_open_parent(int root, const char *path, bool create) {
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

bool worktree_stat(int root, const char *path, struct stat *status) {
    g_auto(Descriptor) folder = worktree_open_parent(root, path, false);
    return folder >= 0 &&
           fstatat(folder, worktree_leaf(path), status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0;
}

static GBytes *read_link(int folder, const char *name) {
    char target[PATH_MAX];
    ssize_t size = readlinkat(folder, name, target, sizeof target);
    return size < 0 ? NULL : g_bytes_new(target, (size_t)size);
}

/* Either of `digest` and `content` may be NULL. */
static bool read_entry(int folder, const char *name, bool is_link, struct digest *digest, GBytes **content) {
    g_auto(Descriptor) file =
        is_link ? -1 : openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (!is_link && (file < 0 || !content))
        return file >= 0 && hashing_digest_file(file, digest);
    g_autoptr(GBytes) bytes = is_link ? read_link(folder, name) : files_read_fd(file);
    if (!bytes || (digest && !hashing_digest(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), digest)))
        return false;
    if (content)
        *content = g_steal_pointer(&bytes);
    return true;
}

GBytes *worktree_content(int root, const char *path, const struct stat *status) {
    g_auto(Descriptor) folder = worktree_open_parent(root, path, false);
    GBytes *content = NULL;
    if (folder >= 0)
        read_entry(folder, worktree_leaf(path), S_ISLNK(status->st_mode), NULL, &content);
    return content;
}

bool worktree_read(int root, const char *path, struct version *version, GBytes **content, GError **error) {
    *version = (struct version){0};
    g_auto(Descriptor) folder = worktree_open_parent(root, path, false);
    struct stat status;
    if (folder < 0 || fstatat(folder, worktree_leaf(path), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || errno == ENOTDIR || fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return true;
    /* One that has gone since we looked is no error. */
    if (!read_entry(folder, worktree_leaf(path), S_ISLNK(status.st_mode), &version->digest, content))
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    version->mode = status.st_mode & (S_IFMT | 0777);
    return true;
}

bool worktree_is_private(const char *path) {
    g_autofree char *slashed = g_strconcat("/", path, "/", NULL);
    return strcasestr(slashed, "/.git/") || strstr(slashed, "/" STORE_FOLDER "/") ||
           strstr(slashed, "/" WORKTREE_SPARE);
}

struct listing {
    GString *path;
    void (*visit)(void *data, const char *path);
    void *data;
};

static bool list_at(int parent, const char *name, const struct listing *listing, GError **error) {
    GString *path = listing->path;
    g_autoptr(DIR) folder = files_list(parent, name);
    if (!folder && errno == ENOTDIR)
        listing->visit(listing->data, path->str);
    else if (!folder && errno != ENOENT)
        return fail_errno(error, "cannot list %s", path->str);
    size_t size = path->len;
    for (const struct dirent *entry; folder && (entry = files_next(folder)); g_string_truncate(path, size)) {
        g_string_append(g_string_append(path, size ? "/" : ""), entry->d_name);
        if (entry->d_name[0] == '.' && worktree_is_private(entry->d_name))
            continue;
        if (entry->d_type == DT_REG)
            listing->visit(listing->data, path->str);
        else if (!list_at(dirfd(folder), entry->d_name, listing, error))
            return false;
    }
    return !folder || !errno || fail_errno(error, "cannot list %s", path->str);
}

bool worktree_list(int root, const char *path, void (*visit)(void *data, const char *path), void *data,
                   GError **error) {
    g_auto(Descriptor) parent = worktree_open_parent(root, path, false);
    if (parent < 0)
        return errno == ENOENT || errno == ENOTDIR || fail_errno(error, "cannot list %s", path);
    g_autoptr(GString) text = g_string_new(path);
    return list_at(parent, *path ? worktree_leaf(path) : ".", &(struct listing){text, visit, data}, error);
}

bool worktree_remove_if_empty(int parent, const char *name) {
    g_autoptr(DIR) folder = files_list(parent, name);
    for (const struct dirent *entry; folder && (entry = files_next(folder));)
        worktree_remove_if_empty(dirfd(folder), entry->d_name);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

static bool unlink_at(int root, const char *path, int flags) {
    g_auto(Descriptor) folder = worktree_open_parent(root, path, false);
    return (folder >= 0 && unlinkat(folder, worktree_leaf(path), flags) == 0) || errno == ENOENT;
}

bool worktree_remove(int root, const char *path, GError **error) {
    return unlink_at(root, path, 0) || errno == ENOTDIR || errno == EISDIR ||
           fail_errno(error, "cannot remove %s", path);
}

/* Each folder is tried once, since on an overlay a try costs as much as listing it. */
void worktree_prune(int root, const GPtrArray *removed) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    for (guint i = 0; i < removed->len; i++) {
        const char *path = removed->pdata[i];
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
            g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
            if (g_hash_table_contains(seen, folder))
                continue;
            g_ptr_array_add(folders, folder);
            g_hash_table_add(seen, g_steal_pointer(&folder));
        }
    }
    for (guint i = folders->len; i-- > 0;)
        unlink_at(root, folders->pdata[i], AT_REMOVEDIR);
}

static bool write_partial(int folder, const struct worktree_file *file) {
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {file->time / G_USEC_PER_SEC, file->time % G_USEC_PER_SEC * 1000}};
    struct subject text = files_subject(file->content);
    unlinkat(folder, WORKTREE_PARTIAL, 0);
    if (S_ISLNK(file->version->mode)) {
        g_autofree char *target = g_strndup(text.bytes, text.size);
        return symlinkat(target, folder, WORKTREE_PARTIAL) == 0;
    }
    g_auto(Descriptor) fd = openat(folder, WORKTREE_PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && files_write_all(fd, text.bytes, text.size, "", NULL) &&
           fchmod(fd, file->version->mode & 0777) == 0 && (!file->time || futimens(fd, times) == 0) &&
           (!file->sync || fsync(fd) == 0);
}

bool worktree_write(int root, const struct worktree_file *file, GError **error) {
    const char *shown = file->replaces ?: file->path, *name = worktree_leaf(file->path);
    g_auto(Descriptor) folder = worktree_open_parent(root, file->path, true);
    struct stat old;
    if (folder < 0 || (!worktree_stat(root, shown, &old) && fstat(folder, &old) != 0))
        return fail_errno(error, "cannot write %s", shown);
    if (S_ISDIR(old.st_mode))
        worktree_remove_if_empty(folder, name);
    /* Other threads and runs may be writing in this folder, and there is one name for a partial file. */
    g_auto(Descriptor) lock = files_open_folder(folder, ".");
    if (lock < 0)
        return fail_errno(error, "cannot write %s", shown);
    flock(lock, LOCK_EX);
    bool written = write_partial(folder, file);
    if (written && file->version->mode & S_IXUSR)
        spawn_await_starts();
    if (written)
        inherit_owner(folder, WORKTREE_PARTIAL, &old);
    if (written && renameat(folder, WORKTREE_PARTIAL, folder, name) == 0)
        return true;
    fail_errno(error, "cannot write %s", shown);
    unlinkat(folder, WORKTREE_PARTIAL, 0);
    return false;
}

bool worktree_put(int root, const struct edit *edit, GBytes *content, GError **error) {
    return worktree_write(
        root, &(struct worktree_file){.path = edit->path, .version = &edit->after, .content = content},
        error);
}

static bool put_stored(int root, const struct edit *edit, gint64 time, const char *blobs, GError **error) {
    g_autoptr(GBytes) content = blob_load(blobs, &edit->after.digest, error);
    struct worktree_file file = {
        .path = edit->path, .version = &edit->after, .content = content, .time = time};
    return content && worktree_write(root, &file, error);
}

bool worktree_apply(int root, struct edits edits, const char *blobs, GError **error) {
    if (!edits.count)
        return true;
    /* Removals come first, to clear the way for a folder that replaces a file, and the reverse. */
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        if (edit->after.mode || edit_is_gitlink(edit))
            continue;
        if (!worktree_remove(root, edit->path, error))
            return false;
        g_ptr_array_add(removed, (void *)edit->path);
    }
    worktree_prune(root, removed);
    gint64 now = g_get_real_time();
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (edit->after.mode && edit->after.mode != MODE_GITLINK &&
            !put_stored(root, edit, now + edit->layer, blobs, error))
            return false;
    return true;
}
