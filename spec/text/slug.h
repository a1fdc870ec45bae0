/* slug.h: bytes that may not be text, such as a file's name, spelled as UTF-8. The caller frees each result.
 */
#pragma once

enum { MAX_SLUG_SIZE = 120 };

/* Writes each byte that is not UTF-8 as \xNN. NULL stays NULL. */
char *slug_escape(const char *bytes);

/* A name for `value` on one line of at most MAX_SLUG_SIZE bytes, which depends on nothing else. That is
 * the value itself if it can be, and otherwise ends in its digest, so that no two values share one. */
char *slug_of(const char *value);
