/* text.h: small operations on text. Every `char *` result is valid UTF-8 and the caller's to free. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { TEXT_FILE_LIMIT = 64 << 20 };

/* Reads a file that a person wrote, as it is. */
GBytes *text_read_file(const char *path, GError **error);
/* Decodes UTF-8, or UTF-16 with a byte-order mark, and ends its lines in LF. Stops at a byte that is no
 * text, and then clears *whole. */
char *text_decode(GBytes *file, bool *whole);

/* The first `head` and last `tail` bytes, with a line between them that says how much was cut. */
char *text_excerpt(const char *bytes, size_t size, size_t head, size_t tail);
/* The same on one line of at most about `limit` bytes, for a label. */
char *text_one_line(const char *text, size_t limit);
size_t text_size_less_newlines(const char *bytes, size_t size);
/* Where the character that has the byte at `at` starts. */
size_t text_character_start(const char *bytes, size_t at);

/* Appends `text` in a Markdown fence that nothing in it can close. */
void text_append_fenced(GString *out, const char *text);
/* Appends `text` less terminal escape sequences and control characters, but for tabs and line feeds. */
void text_append_printable(GString *out, const char *text);

/* Frees a GString, for containers that own them. */
void text_free_string(void *string);

/* The position of `word` in a NULL-terminated list, or -1. */
int text_index(const char *const *words, const char *word);

/* 1 for true, yes or on, and 0 for false, no or off, in any case; else -1. */
int text_flag(const char *text);

/* Finds the likeliest thing that a misspelt `word` meant: offer each candidate, then read `best`.
 * A part of a matrix cell's id counts as a misspelling of it. */
struct spelling {
    const char *word, *best;
    size_t distance;
};
void spelling_offer(struct spelling *spelling, const char *candidate);

static inline const char *plural(gint64 count) {
    return count == 1 ? "" : "s";
}

/* Orders an array of strings, as for g_ptr_array_sort. */
int text_compare(const void *left, const void *right);
