/* files.h: file operations whose errors name the path and the cause. */
#pragma once

#include "spec/text/failure.h"
#include "spec/text/regex.h"

#include <dirent.h>
#include <fcntl.h>

/* A file descriptor that closes with its scope; -1 for none. */
typedef int Descriptor;
void descriptor_close(int *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptor, descriptor_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* These two don't follow a symlink at `name`, and give -1 or NULL with errno set. */
int files_open_folder(int parent, const char *name);
DIR *files_list(int parent, const char *name);
/* The next entry that is neither "." nor "..", or NULL, with errno 0 at the end. */
const struct dirent *files_next(DIR *folder);

bool files_make_parent(const char *path, GError **error);
/* Creates or empties the file, and its folders if need be. `access` is O_WRONLY or O_RDWR. Returns -1 on an
 * error. */
int files_create(const char *path, int access, GError **error);
bool files_write_all(int fd, const void *bytes, size_t size, const char *path, GError **error);
bool files_write(const char *path, const void *bytes, size_t size, GError **error);
/* The same, but a kill leaves the path as it was, with at most a draft beside it whose name ends like this.
 */
bool files_replace(const char *path, const void *bytes, size_t size, GError **error);
#define FILES_DRAFT_SUFFIX ".fleetrun-draft"
bool files_copy(const char *from, const char *to, GError **error);
/* Sends the rest of `from` to `to`. False with errno set. */
bool files_send(int from, int to);
/* The content of a regular file, which stays as it is whatever becomes of the file. NULL with errno set. */
GBytes *files_read(const char *path);
GBytes *files_read_fd(int fd);
/* The same with no copy, for a file of our own. Should anyone shorten it, reading the content is SIGBUS. */
GBytes *files_map(const char *path);
GBytes *files_map_fd(int fd);
struct subject files_subject(GBytes *content);
/* An empty temporary file that goes when it is closed; or -1. */
int files_open_unnamed(void);
/* Waits until the file or folder is on the disk. One that is gone is no error. */
bool files_sync(const char *path, GError **error);
/* Removes a file, or a folder with all in it, following no link. One that is gone is no error. */
bool files_remove(const char *path, GError **error);
bool files_remove_at(int parent, const char *name);

/* The URI by which SQLite opens the database at `path`, for the caller to free. With `glance`, and no writer
 * there now, it is opened as one that cannot change, which spares making its working files. */
char *files_database_uri(const char *path, bool glance);

static inline gint64 nanoseconds_of(struct timespec time) {
    return time.tv_sec * 1000 * 1000 * 1000 + time.tv_nsec;
}

/* In nanoseconds, by the clock that dates files, which lags the usual one. */
gint64 files_now(void);
