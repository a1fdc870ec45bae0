/* escapes.h: reads text without a terminal's escape sequences: colours, cursor movements, hyperlinks and
 * titles. What is left is its *plain* text. Nothing that a terminal would overwrite is lost: a sequence that
 * begins the line anew reads as a carriage return.
 * Leaving sequences out may join the parts of a secret, so mask plain text before it is shown. */
#pragma once

#include "spec/text/regex.h"

/* Start with only `text` set. The text is used up when `at` is its size. */
struct plain_reader {
    struct subject text;
    size_t at;
    bool mid_line;
};

/* Appends the next `count` bytes of plain text to `out`, or as many as there are. If `out` is NULL, it skips
 * them. A mapped text is never resident all at once. */
void plain_read(struct plain_reader *reader, size_t count, GString *out);

/* All of the plain text. */
GString *escapes_strip(struct subject text);
bool escapes_any(struct subject text);
/* Where the sequence ends whose escape byte is just before `p`. */
const char *escapes_skip(const char *p, const char *end);
