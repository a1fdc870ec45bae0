#include "runner/store/files.h"

#include "runner/store/hashing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A larger file is mapped, so that memory does not follow its size. */
enum { LARGEST_READ = 1 << 20 };

void descriptor_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int files_open_folder(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

DIR *files_list(int parent, const char *name) {
    int fd = files_open_folder(parent, name);
    return fd < 0 ? NULL : fdopendir(fd);
}

const struct dirent *files_next(DIR *folder) {
    errno = 0;
    const struct dirent *entry = readdir(folder);
    while (entry && (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, "..")))
        entry = readdir(folder);
    return entry;
}

bool files_make_parent(const char *path, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    return g_mkdir_with_parents(folder, 0777) == 0 || fail_errno(error, "cannot create %s", folder);
}

int files_create(const char *path, int access, GError **error) {
    int flags = access | O_CREAT | O_TRUNC | O_CLOEXEC, fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        if (!files_make_parent(path, error))
            return -1;
        fd = open(path, flags, 0666);
    }
    if (fd < 0)
        fail_errno(error, "cannot write %s", path);
    return fd;
}

bool files_write_all(int fd, const void *bytes, size_t size, const char *path, GError **error) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0)
            return fail_errno(error, "cannot write %s", path);
        done += (size_t)written;
    }
    return true;
}

bool files_write(const char *path, const void *bytes, size_t size, GError **error) {
    int fd = files_create(path, O_WRONLY, error);
    if (fd < 0)
        return false;
    bool ok = files_write_all(fd, bytes, size, path, error);
    bool closed = close(fd) == 0; /* a network file system reports a full disk only now */
    return ok && (closed || fail_errno(error, "cannot write %s", path));
}

bool files_replace(const char *path, const void *bytes, size_t size, GError **error) {
    /* Not named after the file, whose name may leave no room, nor the process: machines share folders. */
    guint64 name = 0;
    (void)!getrandom(&name, sizeof name, 0);
    g_autofree char *folder = g_path_get_dirname(path),
                    *draft = g_strdup_printf("%s/%016lx" FILES_DRAFT_SUFFIX, folder, name);
    bool ok = files_write(draft, bytes, size, NULL) && rename(draft, path) == 0;
    if (!ok) {
        fail_errno(error, "cannot write %s", path);
        unlink(draft);
    }
    return ok;
}

bool files_send(int from, int to) {
    char block[64 << 10];
    for (;;) {
        ssize_t size = read(from, block, sizeof block);
        if (size <= 0 || !files_write_all(to, block, (size_t)size, "", NULL))
            return size == 0;
    }
}

bool files_copy(const char *from, const char *to, GError **error) {
    struct stat a, b;
    if (stat(from, &a) == 0 && stat(to, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino)
        return true;
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return fail_errno(error, "cannot read %s", from);
    int target = files_create(to, O_WRONLY, error);
    bool ok = target >= 0 && (files_send(source, target) || fail_errno(error, "cannot write %s", to));
    if (target >= 0)
        close(target);
    close(source);
    return ok;
}

static bool is_regular(int fd, struct stat *status) {
    if (fstat(fd, status) != 0)
        return false;
    errno = S_ISDIR(status->st_mode) ? EISDIR : ENODEV;
    return S_ISREG(status->st_mode);
}

static GBytes *read_small(int fd, off_t most) {
    g_autofree char *bytes = g_malloc0((size_t)most + 1);
    ssize_t size = pread(fd, bytes, (size_t)most, 0);
    return size < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), (size_t)size);
}

GBytes *files_map_fd(int fd) {
    struct stat status;
    if (!is_regular(fd, &status))
        return NULL;
    if (status.st_size <= LARGEST_READ)
        return read_small(fd, status.st_size);
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

struct subject files_subject(GBytes *content) {
    size_t size = content ? g_bytes_get_size(content) : 0;
    return (struct subject){size ? g_bytes_get_data(content, NULL) : "", size, size > LARGEST_READ};
}

GBytes *files_map(const char *path) {
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? NULL : files_map_fd(fd);
}

int files_open_unnamed(void) {
    int fd = open(g_getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd < 0 ? memfd_create("fleetrun", MFD_CLOEXEC) : fd;
}

/* Stops at `size`, so that a file which keeps growing is no endless read. */
static GBytes *map_copy(int fd, off_t size) {
    g_auto(Descriptor) copy = files_open_unnamed();
    ssize_t sent = 1;
    for (off_t at = 0; copy >= 0 && sent > 0 && at < size;)
        sent = hashing_gives_up() ? -1
                                  : sendfile(copy, fd, &at, (size_t)MIN(size - at, (off_t)16 * LARGEST_READ));
    return copy < 0 || sent < 0 ? NULL : files_map_fd(copy);
}

GBytes *files_read_fd(int fd) {
    struct stat status;
    if (!is_regular(fd, &status))
        return NULL;
    return status.st_size > LARGEST_READ ? map_copy(fd, status.st_size) : read_small(fd, status.st_size);
}

GBytes *files_read(const char *path) {
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? NULL : files_read_fd(fd);
}

bool files_sync(const char *path, GError **error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || fail_errno(error, "cannot save %s", path);
    bool ok = fsync(fd) == 0 || errno == EINVAL || fail_errno(error, "cannot save %s", path);
    close(fd);
    return ok;
}

bool files_remove_at(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    fchmodat(parent, name, S_IRWXU, 0); /* tools leave read-only folders behind */
    g_autoptr(DIR) folder = files_list(parent, name);
    for (const struct dirent *entry; folder && (entry = files_next(folder));)
        files_remove_at(dirfd(folder), entry->d_name);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool files_remove(const char *path, GError **error) {
    return files_remove_at(AT_FDCWD, path) || fail_errno(error, "cannot remove %s", path);
}

char *files_database_uri(const char *path, bool glance) {
    g_autofree char *log = g_strconcat(path, "-wal", NULL), *escaped = g_uri_escape_string(path, NULL, false);
    return g_strconcat("file:", escaped, glance && access(log, F_OK) != 0 ? "?immutable=1" : "", NULL);
}

gint64 files_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    return nanoseconds_of(time);
}
