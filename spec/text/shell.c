#include "spec/text/shell.h"

#include "spec/text/text.h"

#include <string.h>

#define WORD_ENDS " \t\n;&|<>()"

/* What is open. The patterns of a `case` end in a parenthesis that closes nothing. */
enum group { PARENTHESES = '(', ARITHMETIC = '+', BACKTICKS = '`', CASE = 'c' };

struct document {
    const char *delimiter;
    bool literal, indented;
};

struct scanner {
    ShellScript script;
    const char *p;
    gssize (*placeholder_size)(const char *at);
    GString *text, *groups;              /* stacks: of the tokens being read, and of `enum group` */
    GPtrArray *words;                    /* and of the commands being read */
    GQueue documents;                    /* announced and not yet read */
    const char *bracket_end, *brace_end; /* how far each has been looked for */
    int depth;
};

static const char *const keywords[] = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", NULL};
static const char *const wrappers[] = {"env",    "sudo",   "exec",    "command", "nice",     "nohup",
                                       "setsid", "time",   "timeout", "xargs",   "xvfb-run", "npx",
                                       "uv",     "poetry", "run",     NULL};

static void read_commands(struct scanner *scanner);

static bool is_in(const struct scanner *scanner, enum group group) {
    return scanner->groups->len && scanner->groups->str[scanner->groups->len - 1] == (char)group;
}

static void take(struct scanner *scanner, size_t size) {
    g_string_append_len(scanner->text, scanner->p, (gssize)size);
    scanner->p += size;
}

static bool skip(struct scanner *scanner, const char *mark) {
    bool found = *scanner->p == *mark && strncmp(scanner->p, mark, strlen(mark)) == 0;
    scanner->p += found ? strlen(mark) : 0;
    return found;
}

static bool closes_after(const char *p, const char **end, const char *ends) {
    return p >= *end && *(*end = p + strcspn(p, ends)) == *ends;
}

static enum shell_syntax syntax_at(struct scanner *scanner, bool bare, bool starts_word) {
    const char *p = scanner->p;
    if (*p == '`' || (*p == '$' && p[1] == '('))
        return SHELL_SUBSTITUTION;
    if (*p == '$' && p[1] && (g_ascii_isalnum(p[1]) || strchr("_{@*#?$!-[", p[1])))
        return SHELL_VARIABLE;
    if (*p == '$' && bare && (p[1] == '\'' || p[1] == '"'))
        return SHELL_SPECIAL_QUOTES;
    if (*p == '\\' && (!p[1] || p[1] == '\n'))
        return SHELL_DOUBTFUL;
    if (!bare)
        return *p == '$' && !strchr("\"|)", p[1]) ? SHELL_DOUBTFUL : 0;
    if (*p == '*' || *p == '?' || (*p == '[' && closes_after(p, &scanner->bracket_end, "] \t\n")))
        return SHELL_GLOB;
    if (*p == '{' && closes_after(p, &scanner->brace_end, "} \t\n") &&
        (memchr(p, ',', (size_t)(scanner->brace_end - p)) ||
         memmem(p, (size_t)(scanner->brace_end - p), "..", 2)))
        return SHELL_BRACES;
    if (*p == '\xc2' && p[1] == '\xa0')
        return SHELL_NO_BREAK_SPACE;
    return *p == '~' && starts_word ? SHELL_HOME : strchr("$[{}#", *p) ? SHELL_DOUBTFUL : 0;
}

static void read_substitution(struct scanner *scanner) {
    bool backticks = *scanner->p == '`';
    scanner->p += backticks ? 1 : 2;
    g_string_append_c(scanner->groups, backticks ? BACKTICKS : *scanner->p == '(' ? ARITHMETIC : PARENTHESES);
    if (++scanner->depth <= SHELL_MAX_DEPTH)
        read_commands(scanner);
    scanner->script.too_deep |= scanner->depth-- > SHELL_MAX_DEPTH;
    g_string_append(scanner->text, "$()");
}

/* Reads a placeholder, a substitution, an escape, a quotation or some plain text. */
static void read_piece(struct scanner *scanner, struct shell_token *token, enum shell_quoting quoting) {
    const char *p = scanner->p;
    gssize size = *p == '$' && scanner->placeholder_size ? scanner->placeholder_size(p) : 0;
    bool bare = quoting == SHELL_BARE;
    unsigned syntax =
        size || quoting >= SHELL_IN_DOLLAR_QUOTES ? 0 : syntax_at(scanner, bare, p == token->start);
    token->syntax |= syntax;
    if (!token->first && syntax & ~SHELL_DOUBTFUL) {
        token->first = syntax;
        token->first_at = p;
    }
    if (size) {
        struct shell_placeholder placeholder = {p, size, quoting, is_in(scanner, ARITHMETIC)};
        g_array_append_val(scanner->script.placeholders, placeholder);
        take(scanner, size > 0 ? (size_t)size : strlen(p));
    } else if (syntax == SHELL_SUBSTITUTION) {
        read_substitution(scanner);
    } else if (*p == '\\' && p[1] && quoting < SHELL_IN_SINGLE_QUOTES &&
               (bare || strchr("$`\"'\\\n", p[1]))) {
        scanner->p += bare || p[1] != '\'';
        if (!skip(scanner, "\n"))
            take(scanner, bare || p[1] != '\'' ? 1 : 2);
    } else if (bare &&
               (skip(scanner, "'") || skip(scanner, "\"") || skip(scanner, "$'") || skip(scanner, "$\""))) {
        char quote[] = {scanner->p[-1], 0};
        quoting = *quote == '"' ? SHELL_IN_DOUBLE_QUOTES
                  : *p == '$'   ? SHELL_IN_DOLLAR_QUOTES
                                : SHELL_IN_SINGLE_QUOTES;
        while (*scanner->p && *scanner->p != *quote)
            read_piece(scanner, token, quoting);
        if (!skip(scanner, quote))
            scanner->script.open_quote = *quote;
    } else {
        take(scanner,
             *p == '\n' ? 1 : 1 + strcspn(p + 1, bare ? WORD_ENDS "$`'\"\\*?[{}#\xc2" : "$`'\"\\\n"));
    }
}

static bool ends_word(const struct scanner *scanner) {
    return strchr(WORD_ENDS, *scanner->p) || (*scanner->p == '`' && is_in(scanner, BACKTICKS));
}

static void read_document(struct scanner *scanner, struct shell_token *token) {
    const struct document *document = g_queue_pop_head(&scanner->documents);
    while (*scanner->p) {
        const char *line = scanner->p + (document->indented ? strspn(scanner->p, "\t") : 0);
        size_t size = strcspn(line, "\n");
        if (strncmp(line, document->delimiter, size) == 0 && !document->delimiter[size]) {
            scanner->p = line + size;
            return;
        }
        while (*scanner->p && *scanner->p != '\n')
            read_piece(scanner, token, document->literal ? SHELL_IN_LITERAL_DOCUMENT : SHELL_IN_DOCUMENT);
        take(scanner, *scanner->p == '\n');
    }
}

/* Passes the operator of a redirection, with the number before it and the blanks after it. */
static const char *skip_redirection(struct scanner *scanner) {
    static const char *const marks[] = {"<<<", "<<-", "<<", "<&", "<>", "<",
                                        "&>>", "&>",  ">>", ">&", ">|", ">"};
    const char *start = scanner->p;
    while (g_ascii_isdigit(*scanner->p))
        scanner->p++;
    for (size_t i = 0; i < G_N_ELEMENTS(marks) && !is_in(scanner, ARITHMETIC); i++) {
        if ((*marks[i] != '&' || scanner->p == start) && skip(scanner, marks[i])) {
            scanner->p += strspn(scanner->p, " \t");
            return marks[i];
        }
    }
    scanner->p = start;
    return NULL;
}

static void read_operator(struct scanner *scanner) {
    char c = *scanner->p;
    if (c == '(')
        g_string_append_c(scanner->groups,
                          scanner->p[1] == '(' || is_in(scanner, ARITHMETIC) ? ARITHMETIC : PARENTHESES);
    else if (c == '`' || (c == ')' && (is_in(scanner, PARENTHESES) || is_in(scanner, ARITHMETIC))))
        g_string_truncate(scanner->groups, scanner->groups->len - 1);
    take(scanner, (c == '&' || c == '|') && scanner->p[1] == c ? 2 : 1);
}

static struct shell_token read_token(struct scanner *scanner, bool is_document) {
    struct shell_token token = {.start = scanner->p};
    guint place = scanner->script.tokens->len; /* before those of its substitutions */
    size_t text_start = scanner->text->len;
    g_array_append_val(scanner->script.tokens, token);
    const char *redirection = is_document ? NULL : skip_redirection(scanner), *target = scanner->p;
    if (is_document) {
        token.kind = SHELL_DOCUMENT;
        read_document(scanner, &token);
    } else if (*token.start == '#' && !is_in(scanner, ARITHMETIC)) {
        token.kind = SHELL_COMMENT;
        while (*scanner->p && *scanner->p != '\n')
            read_piece(scanner, &token, SHELL_IN_COMMENT);
    } else if (!redirection && ends_word(scanner)) {
        token.kind = SHELL_OPERATOR;
        read_operator(scanner);
    } else {
        token.kind = redirection ? SHELL_REDIRECTION : SHELL_WORD;
        while (!ends_word(scanner))
            read_piece(scanner, &token, SHELL_BARE);
    }
    token.end = scanner->p;
    token.text = arena_string(scanner->script.arena, scanner->text->str + text_start);
    g_string_truncate(scanner->text, text_start);
    if (redirection && g_str_has_prefix(redirection, "<<") && redirection[2] != '<') {
        struct document document = {token.text, strlen(token.text) != (size_t)(token.end - target),
                                    redirection[2]};
        g_queue_push_tail(&scanner->documents, arena_copy(scanner->script.arena, &document, sizeof document));
    }
    return g_array_index(scanner->script.tokens, struct shell_token, place) = token;
}

static void end_command(struct scanner *scanner, guint first) {
    if (scanner->words->len == first)
        return;
    g_ptr_array_add(scanner->words, NULL);
    size_t size = (scanner->words->len - first) * sizeof(char *);
    g_ptr_array_add(scanner->script.commands,
                    arena_copy(scanner->script.arena, scanner->words->pdata + first, size));
    g_ptr_array_set_size(scanner->words, (int)first);
}

/* Reads until the group that is open closes, or the text ends. */
static void read_commands(struct scanner *scanner) {
    size_t groups = scanner->groups->len;
    guint first = scanner->words->len;
    for (bool starts_command = true, starts_line = false; *scanner->p && scanner->groups->len >= groups;) {
        bool is_document = starts_line && scanner->documents.length;
        if (!is_document && (skip(scanner, " ") || skip(scanner, "\t") || skip(scanner, "\\\n")))
            continue;
        struct shell_token token = read_token(scanner, is_document);
        bool may_be_keyword = starts_command && token.kind == SHELL_WORD && *token.start == *token.text;
        if (token.kind == SHELL_WORD)
            g_ptr_array_add(scanner->words, (void *)token.text);
        else if (token.kind == SHELL_OPERATOR)
            end_command(scanner, first);
        if (may_be_keyword && g_str_equal(token.text, "case") && !is_in(scanner, ARITHMETIC))
            g_string_append_c(scanner->groups, CASE);
        else if (may_be_keyword && g_str_equal(token.text, "esac") && is_in(scanner, CASE))
            g_string_truncate(scanner->groups, scanner->groups->len - 1);
        starts_command =
            token.kind == SHELL_OPERATOR || (may_be_keyword && text_index(keywords, token.text) >= 0);
        starts_line = token.kind == SHELL_OPERATOR && *token.start == '\n';
    }
    end_command(scanner, first);
}

ShellScript shell_scan(const char *text, gssize (*placeholder_size)(const char *at)) {
    g_autoptr(GString) texts = g_string_new(NULL), groups = g_string_new(NULL);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    ShellScript script = {g_array_sized_new(false, false, sizeof(struct shell_token), 16),
                          g_array_new(false, false, sizeof(struct shell_placeholder)), g_ptr_array_new(),
                          .arena = arena_new()};
    struct scanner scanner = {script, text, placeholder_size, texts, groups, words, G_QUEUE_INIT, text,
                              text,   0};
    read_commands(&scanner);
    g_queue_clear(&scanner.documents);
    return scanner.script;
}

void shell_script_clear(ShellScript *script) {
    g_array_unref(script->tokens);
    g_array_unref(script->placeholders);
    g_ptr_array_unref(script->commands);
    arena_free(script->arena);
}

const char *shell_program_name(const char *word) {
    bool is_system = g_str_has_prefix(word, "/bin/") || g_str_has_prefix(word, "/usr/bin/");
    return is_system ? strstr(word, "/bin/") + strlen("/bin/") : word;
}

bool shell_precedes_program(const char *word) {
    return *word == '-' || g_ascii_isdigit(*word) || strchr(word, '=') || text_index(keywords, word) >= 0 ||
           text_index(wrappers, shell_program_name(word)) >= 0;
}

bool shell_is_shell(const char *name) {
    return text_index((const char *[]){"sh", "bash", "dash", "zsh", "ksh", NULL}, name) >= 0;
}
