/* files.h: file operations whose errors name the path and the cause. */
#pragma once

#include "spec/text/failure.h"

#include <stdio.h>

bool files_make_parent(const char *path, GError **error);
/* Creates or empties the file, and its folders if need be. Returns -1 on an error. */
int files_create(const char *path, GError **error);
bool files_write_all(int fd, const void *bytes, size_t size, const char *path, GError **error);
bool files_write(const char *path, const void *bytes, size_t size, GError **error);
bool files_copy(const char *from, const char *to, GError **error);
/* Sends the rest of `from` to `to`. False with errno set. */
bool files_send(int from, int to);
/* Maps a regular file. NULL with errno set. */
GBytes *files_map(const char *path);
