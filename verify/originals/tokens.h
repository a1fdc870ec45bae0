/* tokens.h: text in a language with brackets, as tokens. White space and comments are left out. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct token {
    const char *start, *end;
    const struct token *last; /* the bracket that closes this one; for any other token, itself */
};

struct lexer {
    /* The end of the comment that starts here, or `at` if none does. NULL if it never ends. */
    const char *(*comment_end)(const char *at);
    /* The end of the token that starts here, or NULL. `previous` is empty at the start of the text. */
    const char *(*token_end)(const char *at, const struct token *previous);
};

/* An array that starts and ends with an empty token, so that every other has neighbours. NULL if the brackets
 * do not pair, or a token has no end. */
struct token *tokens_read(const struct lexer *lexer, const char *text);

static inline bool token_is_end(const struct token *token) {
    return token->start == token->end;
}

bool token_is(const struct token *token, const char *text);
char *token_text(const struct token *token);
/* The tokens before `end`, with spaces between them, less the commas that end a list. */
char *tokens_join(const struct token *token, const struct token *end);

/* For lexers: the end of a word, or else of one character; and of a string with backslash escapes, or NULL.
 */
const char *word_end(const char *at);
const char *quoted_end(const char *at);
/* The same where three quotes may open a string. */
const char *string_end(const char *at);
