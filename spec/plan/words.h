/* words.h: splits a `run` string into words by the shell's quoting rules, with no shell. */
#pragma once

#include <glib.h>

/* Returns the words, each ${{ }} whole inside its word, or NULL for text that a shell would read as more
 * than words: an operator, a variable, a glob, a second line. `remedy` is the hint for that case. */
GStrv words_split(const char *text, const char *remedy, GError **error);
