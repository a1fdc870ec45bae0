#include "runner/agents/readonly_command.h"

#include "spec/text/regex.h"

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

struct word {
    GString *text; /* less its quotes */
    bool wild;     /* the shell may replace it with the names of files */
};

static bool is_all(const char *text, const char *pattern) {
    g_autofree char *whole = g_strconcat("\\A(?:", pattern, ")\\z", NULL);
    return regex_constant_matches(whole, text);
}

static bool skip(const char **at, const char *token) {
    bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

static bool ends_word(char c) {
    return !c || strchr(" \t\n;&|", c);
}

static bool read_single_quoted(const char **at, GString *text) {
    size_t size = strcspn(*at, "'");
    g_string_append_len(text, *at, (gssize)size);
    *at += size;
    return skip(at, "'");
}

/* A dollar passes only where it expands nothing, as at the end of a pattern. */
static bool read_double_quoted(const char **at, GString *text) {
    const char *p = *at;
    for (; *p && *p != '"'; p++) {
        if (*p == '`' || (*p == '$' && !strchr("\"|)", p[1])) || (*p == '\\' && p[1] == '\n'))
            return false;
        p += *p == '\\' && p[1] && strchr("$`\"\\", p[1]);
        g_string_append_c(text, *p);
    }
    *at = p;
    return skip(at, "\"");
}

static bool read_piece(const char **at, struct word *word) {
    if (skip(at, "'"))
        return read_single_quoted(at, word->text);
    if (skip(at, "\""))
        return read_double_quoted(at, word->text);
    bool escaped = skip(at, "\\");
    char c = **at;
    if (!c || c == '\n' || (!escaped && strchr("$`(){}<>#", c)))
        return false;
    word->wild |= !escaped && strchr("*?[", c);
    g_string_append_c(word->text, c);
    ++*at;
    return true;
}

static bool read_word(const char **at, struct word *word) {
    g_string_truncate(word->text, 0);
    word->wild = false;
    while (!ends_word(**at))
        if (!read_piece(at, word))
            return false;
    return true;
}

/* Passes blanks, and the redirections that write no file. False at the end of the command. */
static bool find_word(const char **at) {
    static const char *const harmless[] = {"2>&1", "2>/dev/null", "2> /dev/null", ">/dev/null"};
    const char *before;
    do {
        *at += strspn(*at, " \t");
        before = *at;
        for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++) {
            const char *after = *at;
            if (skip(&after, harmless[i]) && ends_word(*after))
                *at = after;
        }
    } while (before != *at);
    return !ends_word(**at);
}

static const struct program *find_program(const char *name) {
    if (!skip(&name, "/usr/bin/"))
        skip(&name, "/bin/");
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (g_str_equal(name, programs[i].name))
            return &programs[i];
    return NULL;
}

static bool is_harmless(const struct program *program, const struct word *word, int *operands) {
    const char *text = word->text->str;
    if (!program->options)
        return true;
    if (word->wild && strchr("-*?[", *text))
        return false; /* a file can be named like an option */
    bool lacks_first = program->first && !*operands;
    if (text[0] == '-' && text[1])
        return is_all(text, lacks_first && program->leading ? program->leading : program->options);
    ++*operands;
    return !lacks_first || (!word->wild && is_all(text, program->first));
}

/* Reads up to the next separator, and returns the kinds of tool that it needs. */
static unsigned read_command(const char **at) {
    g_autoptr(GString) text = g_string_new(NULL);
    struct word word = {text, false};
    if (!find_word(at))
        return 0;
    const struct program *program = read_word(at, &word) ? find_program(text->str) : NULL;
    if (!program)
        return TOOL_SHELL;
    for (int operands = 0; find_word(at);)
        if (!read_word(at, &word) || !is_harmless(program, &word, &operands))
            return TOOL_SHELL;
    return program->kind;
}

enum tool readonly_command_classify(const char *script) {
    unsigned kinds = 0;
    do
        kinds |= read_command(&script);
    while (!(kinds & TOOL_SHELL) &&
           (skip(&script, "&&") || skip(&script, "|") || skip(&script, ";") || skip(&script, "\n")));
    if (*script || kinds & TOOL_SHELL)
        return TOOL_SHELL;
    return kinds & TOOL_SEARCH ? TOOL_SEARCH : TOOL_READ;
}

char *readonly_command_unwrap(const char *command) {
    g_autoptr(GString) text = g_string_new(NULL);
    struct word word = {text, false};
    const char *at = command;
    bool wrapped = read_word(&at, &word) &&
                   is_all(text->str, "(?:(?:/usr(?:/local)?)?/bin/)?(?:ba|da|z)?sh") &&
                   (skip(&at, " -lc ") || skip(&at, " -c ")) && read_word(&at, &word) && !word.wild && !*at;
    return g_strdup(wrapped ? text->str : command);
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
