#include "verify/originals/tokens.h"

#include "verify/originals/format.h"

#include <string.h>

static bool pair_brackets(struct token *token) {
    static const char openers[] = "([{", closers[] = ")]}";
    struct token *open[NESTING_LIMIT];
    int depth = 0;
    for (; !token_is_end(token); token++) {
        if (token->end != token->start + 1)
            continue;
        const char *closer = strchr(closers, *token->start);
        if (strchr(openers, *token->start)) {
            if (depth == NESTING_LIMIT)
                return false;
            open[depth++] = token;
        } else if (closer) {
            if (!depth || *open[--depth]->start != openers[closer - closers])
                return false;
            open[depth]->last = token;
        }
    }
    return !depth;
}

struct token *tokens_read(const struct lexer *lexer, const char *text) {
    g_autoptr(GArray) tokens = g_array_new(false, false, sizeof(struct token));
    struct token token = {text, text, NULL};
    g_array_append_val(tokens, token);
    for (const char *at = text, *end;; at = end) {
        at += strspn(at, " \t\r\n\f\v");
        end = lexer->comment_end(at);
        if (end == at) {
            end = *at ? lexer->token_end(at, &token) : at;
            token = (struct token){at, end, NULL};
            g_array_append_val(tokens, token);
        }
        if (!end)
            return NULL;
        if (!*at)
            break;
    }
    struct token *all = &g_array_index(tokens, struct token, 0);
    for (guint i = 0; i < tokens->len; i++)
        all[i].last = &all[i];
    return pair_brackets(all + 1) ? g_array_steal(tokens, NULL) : NULL;
}

bool token_is(const struct token *token, const char *text) {
    size_t size = strlen(text);
    return (size_t)(token->end - token->start) == size && memcmp(token->start, text, size) == 0;
}

char *token_text(const struct token *token) {
    return g_strndup(token->start, (size_t)(token->end - token->start));
}

char *tokens_join(const struct token *token, const struct token *end) {
    GString *text = g_string_new(NULL);
    for (; token < end; token++) {
        if (token_is(token, ",") && strchr(")]}", *token[1].start))
            continue;
        g_string_append(text, text->len ? " " : "");
        g_string_append_len(text, token->start, token->end - token->start);
    }
    return g_string_free(text, false);
}

const char *word_end(const char *at) {
    const char *end = at;
    while (g_ascii_isalnum(*end) || *end == '_' || (*end & 0x80))
        end++;
    return end + (end == at);
}

const char *quoted_end(const char *at) {
    for (const char *end = at + 1; *end; end += *end == '\\' && end[1] ? 2 : 1)
        if (*end == *at)
            return end + 1;
    return NULL;
}

const char *string_end(const char *at) {
    if (at[1] != *at || at[2] != *at)
        return quoted_end(at);
    for (const char *end = at + 3; *end; end += *end == '\\' && end[1] ? 2 : 1)
        if (strncmp(end, at, 3) == 0)
            return end + 3;
    return NULL;
}
