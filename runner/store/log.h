/* log.h: one stream of output on its way to a file, with secrets masked. Memory stays the same however
 * much is written, and a stream that stays empty never touches the disk. */
#pragma once

#include "spec/text/mask.h"

/* Takes `path`. */
struct log *log_new(char *path, const struct mask *mask);
void log_free(struct log *log);

/* After an error, the rest of the stream is dropped. */
bool log_write(struct log *log, const char *bytes, size_t size, GError **error);

struct logged {
    struct subject masked;
    struct subject raw; /* for checks to judge; no file holds it under any name */
};
/* Ends the stream, and sets *all to the whole of it, valid until log_free. */
bool log_finish(struct log *log, struct logged *all, GError **error);
