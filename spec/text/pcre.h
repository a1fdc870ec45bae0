/* pcre.h: PCRE2 itself, for the two dialects that are built on it. */
#pragma once

#include "spec/text/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* NULL on an error, which has PCRE2's words for it, and as its code the offset in the pattern. */
pcre2_code *regex_compile(const char *pattern, uint32_t options, uint32_t extra_options, GError **error);
/* What pcre2_match returned. */
enum regex_result regex_result_of(int matched);
