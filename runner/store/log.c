#include "runner/store/log.h"

#include "runner/store/files.h"

#include <string.h>
#include <unistd.h>

struct log {
    char *path;
    int fd;
    size_t size;
    GBytes *mapping;
    char start[2048]; /* most output fits here, which saves mapping its file */
};

struct log *log_new(char *path) {
    struct log *log = g_new0(struct log, 1);
    log->path = path;
    log->fd = -1;
    return log;
}

static void close_file(struct log *log) {
    if (log->fd >= 0)
        close(log->fd);
    log->fd = -1;
}

void log_free(struct log *log) {
    close_file(log);
    g_clear_pointer(&log->mapping, g_bytes_unref);
    g_free(log->path);
    g_free(log);
}

bool log_write(struct log *log, const char *bytes, size_t size, GError **error) {
    if (log->fd < 0)
        log->fd = files_create(log->path, error);
    if (log->fd < 0 || !files_write_all(log->fd, bytes, size, log->path, error))
        return false;
    if (log->size + size <= sizeof log->start)
        memcpy(log->start + log->size, bytes, size);
    log->size += size;
    return true;
}

bool log_finish(struct log *log, struct subject *all, GError **error) {
    close_file(log);
    *all = (struct subject){log->start, log->size <= sizeof log->start ? log->size : 0, false};
    if (all->size == log->size)
        return true;
    log->mapping = files_map(log->path);
    if (!log->mapping)
        return fail_errno(error, "cannot read %s", log->path);
    all->bytes = g_bytes_get_data(log->mapping, &all->size);
    all->mapped = true;
    return true;
}
