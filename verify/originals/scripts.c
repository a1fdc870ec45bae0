/* Settings that are written as scripts with braces: Gradle's and Vite's. */
#include "spec/text/regex.h"
#include "verify/originals/outline.h"
#include "verify/originals/tokens.h"

#include <string.h>

static const char *comment_end(const char *at) {
    if (strncmp(at, "//", 2) == 0)
        return at + strcspn(at, "\n");
    if (strncmp(at, "/*", 2) != 0)
        return at;
    const char *end = strstr(at + 2, "*/");
    return end ? end + 2 : NULL;
}

static const char *token_end(const char *at, const struct token *previous) {
    if (strchr("\"'`", *at))
        return string_end(at);
    bool is_regex = *at == '/' && !token_is_end(previous) && strchr("(,:=[!&|?~", previous->end[-1]);
    return is_regex ? quoted_end(at) : word_end(at);
}

static const struct lexer lexer = {comment_end, token_end};

static bool ends_statement(const struct token *last) {
    const struct token *next = last + 1;
    if (token_is(last, ";") || token_is_end(next) || token_is(next, "}"))
        return true;
    return memchr(last->end, '\n', (size_t)(next->start - last->end)) && !strchr(",.=+&|", *last->start) &&
           !strchr(".{?", *next->start) && !token_is(next, "else");
}

static void scan_statements(struct piece *parent, const struct token *first) {
    static const char for_tests[] =
        "\\A(?:project \\. )?(?:tasks \\. )?(?:test|testing|testOptions|[a-z]\\w*Test)(?: [.(]|\\z)|"
        "\\A(?:tasks?|val \\w+ by tasks)\\b.*(?:\\bTest\\b|[\"']test[\"'])|\\bexcludedTaskNames\\b";
    while (!token_is_end(first) && !token_is(first, "}")) {
        const struct token *token = first, *block = NULL;
        for (;; token = token->last + 1) {
            block = block ?: token_is(token, "{") ? token : NULL;
            if (ends_statement(token->last))
                break;
        }
        const struct token *end = token->last + 1;
        struct piece *piece =
            piece_add(parent, PIECE_OTHER, tokens_join(first, block ?: end), first->start, end[-1].end);
        g_autofree char *meaning =
            regex_constant_matches(for_tests, piece->key) ? tokens_join(first, end) : NULL;
        if (meaning && !strstr(meaning, " dependencies {")) {
            piece->kind = PIECE_TEST;
            piece->meaning = g_steal_pointer(&meaning);
        } else if (block && !g_str_equal(piece->key, "dependencies")) {
            piece->body = block->end;
            piece->body_end = block->last->start;
            scan_statements(piece, block + 1);
        }
        first = end;
    }
}

static bool scan_gradle(struct piece *root, G_GNUC_UNUSED void *data) {
    g_autofree struct token *tokens = tokens_read(&lexer, root->start);
    if (tokens)
        scan_statements(root, tokens + 1);
    return tokens != NULL;
}

enum restoration restore_gradle(const char *before, const char *after, GString *out) {
    static const struct outline_syntax gradle = {scan_gradle, NULL, true};
    return outline_restore(&gradle, NULL, before, after, out);
}

/* Plugins have a `test` too, whose value is a regex. */
static bool is_test_property(const struct token *token) {
    return (token_is(token, "test") || token_is(token, "'test'") || token_is(token, "\"test\"")) &&
           (token_is(token - 1, "{") || token_is(token - 1, ",")) && token_is(token + 1, ":") &&
           *token[2].start != '/';
}

static bool opens_object(const struct token *token) {
    const struct token *next = token->last + 1;
    bool is_parameter = token_is(next, ":") || (token_is(next, ")") && token_is(next + 1, "="));
    return token_is(token, "{") && !is_parameter &&
           (token_is(token - 1, "(") || token_is(token - 1, "default") || token_is(token - 1, "return"));
}

/* A removed property comes back in the first object that is exported. */
static bool scan_vite(struct piece *root, void *data) {
    g_autofree struct token *tokens = tokens_read(&lexer, root->start);
    if (!tokens)
        return false;
    bool is_exported = false;
    for (const struct token *token = tokens + 1; !token_is_end(token); token++) {
        is_exported |=
            token_is(token, "export") || (token_is(token, "defineConfig") && token_is(token + 1, "("));
        if (is_exported && !root->slot && !root->children->len && opens_object(token))
            root->slot = token->end;
        if (!is_test_property(token))
            continue;
        const struct token *first = token;
        while (!strchr(",})]", *token[1].start))
            token = token[1].last;
        char *meaning = tokens_join(first, token + 1);
        token += token_is(token + 1, ",");
        root->slot = root->slot ?: first->start;
        piece_add(root, PIECE_TEST, g_strdup("test"), first->start, token->end)->meaning = meaning;
    }
    *(bool *)data = root->slot;
    return true;
}

static bool has_slot(G_GNUC_UNUSED struct piece *old, G_GNUC_UNUSED const struct piece *new, void *data) {
    return *(bool *)data;
}

enum restoration restore_vite(const char *before, const char *after, GString *out) {
    static const struct outline_syntax vite = {scan_vite, has_slot, false};
    return outline_restore(&vite, &(bool){false}, before, after, out);
}
