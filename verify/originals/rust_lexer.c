#include "verify/originals/rust_lexer.h"

#include <string.h>

static const char *comment_end(const char *at) {
    if (strncmp(at, "//", 2) == 0 || strncmp(at, "#!/", 3) == 0)
        return at + strcspn(at, "\n");
    if (strncmp(at, "/*", 2) != 0)
        return at;
    for (size_t depth = 0; *at;) {
        bool opens = strncmp(at, "/*", 2) == 0, closes = strncmp(at, "*/", 2) == 0;
        at += opens || closes ? 2 : 1;
        depth += opens;
        if (closes && !--depth)
            return at;
    }
    return NULL;
}

static const char *raw_string_end(const char *quote, size_t hashes) {
    while ((quote = strchr(quote + 1, '"')))
        if (strspn(quote + 1, "#") >= hashes)
            return quote + 1 + hashes;
    return NULL;
}

static const char *token_end(const char *at, G_GNUC_UNUSED const struct token *previous) {
    if (*at == '"' || strncmp(at, "'\\", 2) == 0)
        return quoted_end(at);
    if (*at == '\'' && at[1]) {
        const char *after = at + 2;
        while ((*after & 0xc0) == 0x80)
            after++;
        return *after == '\'' ? after + 1 : word_end(at + 1); /* a character, or a lifetime */
    }
    const char *raw = at + (*at == 'b' || *at == 'c');
    size_t hashes = *raw == 'r' ? strspn(raw + 1, "#") : 0;
    if (*raw == 'r' && raw[1 + hashes] == '"')
        return raw_string_end(raw + 1 + hashes, hashes);
    return word_end(at);
}

const struct lexer rust_lexer = {comment_end, token_end};

const char *rust_module_docs_end(const struct token *token) {
    const char *end = token[-1].end;
    for (const char *at = end, *next; at < token->start; at = next) {
        next = comment_end(at);
        next += next == at || *next == '\n';
        if (strncmp(at, "//!", 3) == 0 || strncmp(at, "/*!", 3) == 0)
            end = next;
    }
    return end;
}
