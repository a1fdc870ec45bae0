#include "runner/agents/readonly_command.h"

#include "spec/text/regex.h"
#include "spec/text/shell.h"
#include "spec/text/text.h"

#include <string.h>

#define SED_LINE "(?:\\+?\\d+|\\$|/[\\w ^$.*(){}:=-]+/)"
#define SED_PRINTS "(?:" SED_LINE "(?:," SED_LINE ")?[pq](?:; ?|\\z))+"

static const char rg_options[] =
    "-[nNiSsFwxlcvoHIuULPaq0]*(?:[ABCmMd]\\d*|[egtT].*)?|--|--(?:files|files-with-matches|hidden|no-ignore|"
    "files-without-match|no-ignore-vcs|no-heading|heading|no-messages|line-number|ignore-case|smart-case|"
    "fixed-strings|word-regexp|count|count-matches|only-matching|multiline|pcre2|json|glob|iglob|type|sort|"
    "type-not|regexp|context|after-context|before-context|max-count|max-depth|max-columns|color)(?:=.*)?";
static const char find_options[] =
    "-(?:i?name|i?path|i?regex|type|maxdepth|mindepth|size|empty|newer|mtime|mmin|not|o|or|a|and|prune|"
    "print[0f]?|quit|L|\\d+\\w?)";
static const char git_commands[] = "status|log|show|diff|blame|grep|ls-files|rev-parse";
static const char git_options[] =
    "-\\d+|-[psbnilwEF]+|-[UABCL][\\d,]*|--|--(?:short|branch|porcelain|oneline|stat|numstat|shortstat|"
    "name-only|name-status|cached|staged|unified|no-color|graph|decorate|all|follow|max-count|since|author|"
    "grep|format|pretty|date|others|exclude-standard|line-number|show-toplevel|abbrev-ref)(?:=.*)?";

/* Each pattern must match a whole word. Options are listed by what is harmless, since most programs accept
 * any abbreviation of one that is not. */
static const struct program {
    const char *name;
    enum tool kind;      /* 0 for one that looks at nothing */
    const char *options; /* NULL if no argument can make it write or start anything */
    const char *first;   /* its first operand; NULL for any */
    const char *leading; /* the options before that, if they are others */
} programs[] = {
    {"cat", .kind = TOOL_READ},
    {"head", .kind = TOOL_READ},
    {"tail", .kind = TOOL_READ},
    {"nl", .kind = TOOL_READ},
    {"wc", .kind = TOOL_READ},
    {"cut", .kind = TOOL_READ},
    {"stat", .kind = TOOL_READ},
    {"cmp", .kind = TOOL_READ},
    {"diff", TOOL_READ, .options = "-[uqrNwb]+|-U\\d*"},
    {"sed", TOOL_READ, .options = "-n", .first = SED_PRINTS},
    {"ls", .kind = TOOL_SEARCH},
    {"grep", .kind = TOOL_SEARCH},
    {"rg", TOOL_SEARCH, .options = rg_options},
    {"find", TOOL_SEARCH, .options = find_options},
    {"git", TOOL_SEARCH, .options = git_options, .first = git_commands, .leading = "--no-pager"},
    {"sort", 0, .options = "-[nruhfV]+|-k[\\d,nr]*"},
    {"uniq", 0, .options = "-[cdui]+", .first = "(?!)"},
    {"tr", .kind = 0},
    {"echo", .kind = 0},
    {"printf", 0, .options = "(?!)", .first = "(?:[^%]|%s)*"},
    {"pwd", .kind = 0},
    {"cd", .kind = 0},
    {"true", .kind = 0},
};

static bool is_all(const char *text, const char *pattern) {
    g_autofree char *whole = g_strconcat("\\A(?:", pattern, ")\\z", NULL);
    return regex_constant_matches(whole, text);
}

static const struct program *find_program(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (g_str_equal(shell_program_name(name), programs[i].name))
            return &programs[i];
    return NULL;
}

/* Words that can only become the names of files, plain separators, and redirections that write no file. */
static bool is_understood(const struct shell_token *token) {
    static const char *const harmless[] = {"&&",          "||",           "|",          ";", "\n", "2>&1",
                                           "2>/dev/null", "2> /dev/null", ">/dev/null", NULL};
    if (token->kind == SHELL_WORD)
        return !(token->syntax & ~(SHELL_GLOB | SHELL_HOME | SHELL_NO_BREAK_SPACE));
    g_autofree char *written = g_strndup(token->start, (size_t)(token->end - token->start));
    return text_index(harmless, written) >= 0;
}

static bool is_harmless(const struct program *program, const struct shell_token *word, int *operands) {
    const char *text = word->text;
    bool wild = word->syntax & SHELL_GLOB;
    if (!program->options)
        return true;
    if (wild && strchr("-*?[", *text))
        return false; /* a file can be named like an option */
    bool lacks_first = program->first && !*operands;
    if (text[0] == '-' && text[1])
        return is_all(text, lacks_first && program->leading ? program->leading : program->options);
    ++*operands;
    return !lacks_first || (!wild && is_all(text, program->first));
}

enum tool readonly_command_classify(const char *script) {
    g_auto(ShellScript) scanned = shell_scan(script, NULL);
    const struct program *program = NULL;
    bool searches = false;
    int operands = 0;
    for (guint i = 0; i < scanned.tokens->len; i++) {
        const struct shell_token *token = &g_array_index(scanned.tokens, struct shell_token, i);
        bool is_word = token->kind == SHELL_WORD;
        if (!is_understood(token) || (is_word && program && !is_harmless(program, token, &operands)))
            return TOOL_SHELL;
        if (is_word && !program && !(program = find_program(token->text)))
            return TOOL_SHELL;
        searches |= program && program->kind == TOOL_SEARCH;
        if (token->kind == SHELL_OPERATOR) {
            program = NULL;
            operands = 0;
        }
    }
    return scanned.open_quote ? TOOL_SHELL : searches ? TOOL_SEARCH : TOOL_READ;
}

char *readonly_command_unwrap(const char *command) {
    g_auto(ShellScript) scanned = shell_scan(command, NULL);
    const struct shell_token *words = (const struct shell_token *)scanned.tokens->data;
    bool wrapped = scanned.tokens->len == 3 && !scanned.open_quote;
    for (int i = 0; i < 3; i++)
        wrapped = wrapped && words[i].kind == SHELL_WORD && !words[i].syntax;
    wrapped = wrapped && is_all(words[0].text, "(?:(?:/usr(?:/local)?)?/bin/)?(?:ba|da|z)?sh") &&
              is_all(words[1].text, "-l?c");
    return g_strdup(wrapped ? words[2].text : command);
}

void readonly_command_describe(unsigned tools, GString *prompt) {
    g_string_append(prompt, "Your shell is only for looking at files, with:");
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (programs[i].kind & tools)
            g_string_append_printf(prompt, " `%s`", programs[i].name);
    g_string_append(prompt, ". Keep to their common options (sed only as in `sed -n 1,80p FILE`), joined by "
                            "pipes if need be, with no variables, substitutions, loops or redirections, and "
                            "no word that starts with an unquoted wildcard. Any other command stops you.\n");
}
