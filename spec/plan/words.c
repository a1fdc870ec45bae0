#include "spec/plan/words.h"

#include "spec/plan/template.h"
#include "spec/text/failure.h"
#include "spec/text/shell.h"

#include <string.h>

#define BLANKS " \t\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const meanings[] = {
    [SHELL_VARIABLE] = "a variable",   [SHELL_SUBSTITUTION] = "a command substitution",
    [SHELL_GLOB] = "a glob",           [SHELL_BRACES] = "a brace expansion",
    [SHELL_HOME] = "your home folder", [SHELL_SPECIAL_QUOTES] = "special quoting",
};

static bool refuse(GError **error, const char *p, const char *meaning, const char *remedy) {
    return fail(error, "a shell would read '%.*s' as %s, but no shell runs here" HINT "%s",
                (int)strcspn(p, BLANKS), p, meaning, remedy);
}

static bool is_plain(const struct shell_token *token, const char *remedy, GError **error) {
    if (*token->start == '\n')
        return refuse(error, token->start + strspn(token->start, BLANKS), "a second command", remedy);
    if (token->kind != SHELL_WORD)
        return refuse(error, token->start, token->kind == SHELL_COMMENT ? "a comment" : "an operator",
                      remedy);
    if (token->first == SHELL_NO_BREAK_SPACE)
        return fail(error,
                    "a no-break space (U+00A0) does not part words" HINT "type a plain space, or quote it");
    return !token->first || refuse(error, token->first_at, meanings[token->first], remedy);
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
    g_auto(ShellScript) script = shell_scan(p, template_placeholder_size);
    for (guint i = 0; i < script.tokens->len; i++) {
        const struct shell_token *token = &g_array_index(script.tokens, struct shell_token, i);
        if (!token->start[strspn(token->start, BLANKS)])
            break;
        if (!is_plain(token, remedy, error))
            return NULL;
    }
    if (!script.open_quote)
        return script.commands->len ? g_strdupv(script.commands->pdata[0]) : g_new0(char *, 1);
    fail(error, "the quote %c is never closed" HINT "close it, or write the command as a list",
         script.open_quote);
    return NULL;
}
