#include "runner/store/log.h"

#include "runner/store/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KEPT_WHEN_FULL = 16 << 10, SHARED_UNIT = 1 << 20 };

struct log {
    char *path;
    int fd;
    int raw_fd;    /* a nameless twin, from the moment that the two differ */
    size_t shared; /* the start that the twin leaves as a hole, since it is the same in both */
    size_t size;
    bool failed;
    struct mask_stream stream;
    GBytes *mapping, *raw_mapping;
    char start[2048]; /* most output fits here, which saves mapping its file */
};

struct log *log_new(char *path, const struct mask *mask) {
    struct log *log = g_new0(struct log, 1);
    log->path = path;
    log->fd = log->raw_fd = -1;
    log->stream.mask = mask;
    return log;
}

static void close_files(struct log *log) {
    if (log->fd >= 0)
        close(log->fd);
    if (log->raw_fd >= 0)
        close(log->raw_fd);
    log->fd = log->raw_fd = -1;
}

void log_free(struct log *log) {
    close_files(log);
    mask_stream_clear(&log->stream);
    g_clear_pointer(&log->mapping, g_bytes_unref);
    g_clear_pointer(&log->raw_mapping, g_bytes_unref);
    g_free(log->path);
    g_free(log);
}

static bool begin_twin(struct log *log, GError **error) {
    g_autofree char *name = g_strconcat(log->path, ".XXXXXX", NULL);
    log->raw_fd = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);
    log->shared = log->size - log->size % SHARED_UNIT;
    return (log->raw_fd >= 0 && unlink(name) == 0 && lseek(log->fd, (off_t)log->shared, SEEK_SET) >= 0 &&
            lseek(log->raw_fd, (off_t)log->shared, SEEK_SET) >= 0 && files_send(log->fd, log->raw_fd)) ||
           fail_errno(error, "cannot write %s", log->path);
}

static bool write_piece(struct log *log, struct masked_piece piece, GError **error) {
    if (log->fd < 0)
        log->fd = files_create(log->path, O_RDWR, error);
    if (log->fd < 0 || (log->stream.found && log->raw_fd < 0 && !begin_twin(log, error)) ||
        (log->raw_fd >= 0 &&
         !files_write_all(log->raw_fd, piece.raw.bytes, piece.raw.size, log->path, error)) ||
        !files_write_all(log->fd, piece.masked.bytes, piece.masked.size, log->path, error))
        return false;
    if (log->size + piece.masked.size <= sizeof log->start)
        memcpy(log->start + log->size, piece.masked.bytes, piece.masked.size);
    log->size += piece.masked.size;
    return true;
}

static bool feed(struct log *log, const char *bytes, size_t size, bool last, GError **error) {
    struct masked_piece piece = mask_stream_feed(&log->stream, bytes, size, last);
    if (log->failed || !piece.raw.size || write_piece(log, piece, error))
        return true;
    /* If this output is what filled the disk, giving the room back lets the journal and the next run go on.
     */
    if (log->size > KEPT_WHEN_FULL)
        (void)!ftruncate(log->fd, KEPT_WHEN_FULL);
    close_files(log);
    log->failed = true;
    log->size = 0;
    return false;
}

bool log_write(struct log *log, const char *bytes, size_t size, GError **error) {
    return feed(log, bytes, size, false, error);
}

static bool map(const struct log *log, int fd, GBytes **mapping, struct subject *subject, GError **error) {
    *mapping = files_map_fd(fd);
    if (!*mapping)
        return fail_errno(error, "cannot read %s", log->path);
    *subject = files_subject(*mapping);
    return true;
}

bool log_finish(struct log *log, struct logged *all, GError **error) {
    bool ok = feed(log, "", 0, true, error);
    all->masked = (struct subject){log->start, log->size <= sizeof log->start ? log->size : 0, false};
    ok = ok && (all->masked.size == log->size || map(log, log->fd, &log->mapping, &all->masked, error));
    all->raw = all->masked;
    ok = ok && (log->raw_fd < 0 || map(log, log->raw_fd, &log->raw_mapping, &all->raw, error));
    if (ok && log->shared &&
        mmap((void *)all->raw.bytes, log->shared, PROT_READ, MAP_PRIVATE | MAP_FIXED, log->fd, 0) ==
            MAP_FAILED)
        ok = fail_errno(error, "cannot read %s", log->path);
    close_files(log);
    return ok;
}
