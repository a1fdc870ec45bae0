/* files.h: file operations whose errors name the path and the cause. */
#pragma once

#include "spec/text/failure.h"

#include <fcntl.h>

bool files_make_parent(const char *path, GError **error);
/* Creates or empties the file, and its folders if need be. `access` is O_WRONLY or O_RDWR. Returns -1 on an
 * error. */
int files_create(const char *path, int access, GError **error);
bool files_write_all(int fd, const void *bytes, size_t size, const char *path, GError **error);
bool files_write(const char *path, const void *bytes, size_t size, GError **error);
bool files_copy(const char *from, const char *to, GError **error);
/* Sends the rest of `from` to `to`. False with errno set. */
bool files_send(int from, int to);
/* Maps a regular file. NULL with errno set. */
GBytes *files_map(const char *path);
GBytes *files_map_fd(int fd);
/* Waits until the file or folder is on the disk. One that is gone is no error. */
bool files_sync(const char *path, GError **error);
/* Removes a file, or a folder with all in it, following no link. One that is gone is no error. */
bool files_remove(const char *path, GError **error);
