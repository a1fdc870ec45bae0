/* regex.h: PCRE2 as checks use it: UTF-8, with ^ and $ at every line, and a limit on backtracking.
 * A compiled regex may be searched from any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct regex Regex;

struct regex *regex_new(const char *pattern, GError **error);
void regex_free(struct regex *regex);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Regex, regex_free)

/* For a pattern that is part of the program: compiled once, and kept. */
const struct regex *regex_constant(const char *pattern);
bool regex_constant_matches(const char *pattern, const char *text);

enum regex_result { REGEX_NO_MATCH, REGEX_MATCH, REGEX_GAVE_UP };

struct subject {
    const char *bytes; /* need not be UTF-8 */
    size_t size;
    bool mapped; /* `bytes` starts a file's mapping, whose pages may be dropped once searched */
};

static inline struct subject subject_of(const GString *text) {
    return (struct subject){text->str, text->len, false};
}

/* Lets go of a mapped subject's pages before `end`. They can still be read. */
void subject_release(struct subject subject, size_t end);

/* On a match, sets *start to where it begins, if `start` isn't NULL. */
enum regex_result regex_search(const struct regex *regex, struct subject subject, size_t *start);

/* The same in the subject's plain text (see escapes.h), unless the pattern names the escape byte. For a
 * subject with no trailing newlines, since those that stripping uncovers are left out too. *start is still a
 * place in `subject`. */
enum regex_result regex_search_plain(const struct regex *regex, struct subject subject, size_t *start);

enum { REGEX_GROUPS = 8 };

/* Searches a short text. On a match, fills `groups` unless it is NULL: the whole match comes first, and a
 * group that took no part is empty. */
bool regex_capture(const struct regex *regex, struct subject text, struct subject groups[REGEX_GROUPS]);

/* A copy of `subject` with every match left out. */
GString *regex_remove_all(const struct regex *regex, struct subject subject);

/* Appends `text` so that it matches itself alone. */
void regex_append_literal(GString *pattern, const char *text);
