/* ecma.h: regexes as ECMA-262 reads them, run by PCRE2: `^` and `$` match only at the very ends. */
#pragma once

#include "spec/text/regex.h"

struct ecma *ecma_new(const char *source, GError **error);
void ecma_free(void *pattern);
size_t ecma_size(const struct ecma *pattern);

/* Takes its steps from *work, and gives up when that runs out. */
enum regex_result ecma_search(const struct ecma *pattern, const char *text, size_t size, gint64 *work);
