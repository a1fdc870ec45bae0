#include "spec/plan/words.h"

#include "spec/plan/template.h"
#include "spec/text/failure.h"

#include <string.h>

#define BLANKS " \t\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *expansion_at(const char *p) {
    if (p[0] == '`' || (p[0] == '$' && p[1] == '('))
        return "a command substitution";
    return p[0] == '$' && p[1] && strchr(NAME_CHARACTERS "{@*#?$!-[", p[1]) ? "a variable" : NULL;
}

/* What a shell would make of the unquoted character at `p`, or NULL if it is plain text. */
static const char *syntax_at(const char *p, bool starts_word) {
    if (g_ascii_isalnum(*p) || *p == '/' || *p == '-' || *p == '.')
        return NULL;
    if (strchr("|&;<>()", *p))
        return "an operator";
    if (*p == '*' || *p == '?' || (*p == '[' && p[strcspn(p, BLANKS "]")] == ']'))
        return "a glob";
    if (*p == '{') {
        size_t inside = strcspn(p, BLANKS "}");
        if (p[inside] == '}' && (memchr(p, ',', inside) || memmem(p, inside, "..", 2)))
            return "a brace expansion";
    }
    if (starts_word && (*p == '~' || *p == '#'))
        return *p == '~' ? "your home folder" : "a comment";
    return *p == '$' && (p[1] == '\'' || p[1] == '"') ? "special quoting" : expansion_at(p);
}

static bool refuse(GError **error, const char *p, const char *meaning, const char *remedy) {
    return fail(error, "a shell would read '%.*s' as %s, but no shell runs here" HINT "%s",
                (int)strcspn(p, BLANKS), p, meaning, remedy);
}

/* Reads the word at *cursor into `word`, and moves past it. */
static bool read_word(const char **cursor, GString *word, const char *remedy, GError **error) {
    const char *p = *cursor;
    char quote = 0;
    while (*p && (quote || !strchr(BLANKS, *p))) {
        gssize placeholder = *p == '$' ? template_placeholder_size(p) : 0;
        if (placeholder) {
            /* One that is never closed is reported when the word is read as a template. */
            size_t size = placeholder > 0 ? (size_t)placeholder : strlen(p);
            g_string_append_len(word, p, (gssize)size);
            p += size;
        } else if (quote ? *p == quote : *p == '\'' || *p == '"') {
            quote = (char)(quote ? 0 : *p);
            p++;
        } else if (*p == '\\' && p[1] && (!quote || (quote == '"' && strchr("$`\"\\\n", p[1])))) {
            if (p[1] != '\n')
                g_string_append_c(word, p[1]);
            p += 2;
        } else {
            if (!quote && g_str_has_prefix(p, "\xc2\xa0"))
                return fail(error, "a no-break space (U+00A0) does not part words" HINT
                                   "type a plain space, or quote it");
            const char *meaning = NULL;
            if (quote != '\'')
                meaning = quote ? expansion_at(p) : syntax_at(p, p == *cursor);
            if (meaning)
                return refuse(error, p, meaning, remedy);
            g_string_append_c(word, *p++);
        }
    }
    *cursor = p;
    return !quote ||
           fail(error, "the quote %c is never closed" HINT "close it, or write the command as a list", quote);
}

static const char *skip_blanks(const char *p) {
    for (p += strspn(p, " \t"); p[0] == '\\' && p[1] == '\n'; p += strspn(p, " \t"))
        p += 2;
    return p;
}

GStrv words_split(const char *text, const char *remedy, GError **error) {
    const char *p = text + strspn(text, BLANKS);
    size_t name = strspn(p, NAME_CHARACTERS);
    if (name && p[name] == '=' && !g_ascii_isdigit(*p)) {
        fail(error,
             "a shell would read '%.*s' as setting a variable, but no shell runs here" HINT
             "use `env`, or %s",
             (int)strcspn(p, BLANKS), p, remedy);
        return NULL;
    }
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) word = g_string_new(NULL);
    for (p = skip_blanks(p); p[strspn(p, BLANKS)]; p = skip_blanks(p)) {
        if (*p == '\n') {
            refuse(error, p + strspn(p, BLANKS), "a second command", remedy);
            return NULL;
        }
        if (!read_word(&p, g_string_truncate(word, 0), remedy, error))
            return NULL;
        g_ptr_array_add(words, g_strdup(word->str));
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(g_steal_pointer(&words), false);
}
