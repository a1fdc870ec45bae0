/* spare.h: renames below an open root that never destroy a file. Each returns false with errno set. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Fails with EEXIST if anything but empty folders is at `to`. */
bool spare_move(int root, const char *from, const char *to);
/* Atomic where the file system can; elsewhere `path` is missing for a moment. */
bool spare_exchange(int root, const char *spare, const char *path);
/* Completes or undoes an exchange of the latter kind that was cut short. */
void spare_recover(int root, const char *spare, const char *path);

/* Waits until no one has the file open for writing. False if someone still does at the monotonic `deadline`.
 */
bool spare_await_writers(int root, const char *path, gint64 deadline);
