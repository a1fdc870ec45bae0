/* log.h: one stream of output on its way to a file. Memory stays the same however much is written,
 * and a stream that stays empty never touches the disk. */
#pragma once

#include "spec/text/regex.h"

/* Takes `path`. */
struct log *log_new(char *path);
void log_free(struct log *log);

bool log_write(struct log *log, const char *bytes, size_t size, GError **error);
/* Ends the stream, and sets *all to the whole of it, valid until log_free. */
bool log_finish(struct log *log, struct subject *all, GError **error);
