/* shell.h: reads a shell script as bash would split it, in linear time. It expands nothing, and accepts any
 * text: what it makes of a script with a syntax error is a guess. */
#pragma once

#include "spec/text/arena.h"

/* Substitutions that lie deeper in each other than this are not read. */
enum { SHELL_MAX_DEPTH = 64 };

enum shell_kind { SHELL_WORD, SHELL_OPERATOR, SHELL_REDIRECTION, SHELL_COMMENT, SHELL_DOCUMENT };

/* What a word may hold beside plain text. */
enum shell_syntax {
    SHELL_VARIABLE = 1 << 0,
    SHELL_SUBSTITUTION = 1 << 1,
    SHELL_GLOB = 1 << 2,
    SHELL_BRACES = 1 << 3,
    SHELL_HOME = 1 << 4,
    SHELL_SPECIAL_QUOTES = 1 << 5,
    SHELL_NO_BREAK_SPACE = 1 << 6, /* text, though it looks like a blank */
    SHELL_DOUBTFUL = 1 << 7,       /* text that is close to syntax, such as a lone $ or { */
};

struct shell_token {
    enum shell_kind kind;
    const char *start, *end; /* in the script; a redirection includes its target */
    const char *text;        /* less its quotes, and with `$()` for a substitution; a redirection's target */
    unsigned syntax;         /* all that it holds */
    enum shell_syntax first; /* the first that is not merely doubtful, and where it is */
    const char *first_at;
};

enum shell_quoting {
    SHELL_BARE,
    SHELL_IN_DOUBLE_QUOTES,
    SHELL_IN_DOCUMENT,
    SHELL_IN_DOLLAR_QUOTES,
    SHELL_IN_SINGLE_QUOTES, /* from here on, a backslash is text */
    SHELL_IN_LITERAL_DOCUMENT,
    SHELL_IN_COMMENT,
};

struct shell_placeholder {
    const char *start;
    gssize size; /* -1 if it is never closed */
    enum shell_quoting quoting;
    bool arithmetic;
};

typedef struct {
    GArray *tokens, *placeholders; /* in the order of their starts, at every depth */
    GPtrArray *commands;           /* the words of each, NULL-terminated; substitutions come first */
    char open_quote;               /* one that is never closed */
    bool too_deep;
    struct arena *arena;
} ShellScript;

/* `placeholder_size`, if given, says at each $ how much to keep whole: 0 for nothing, or -1 for the rest. */
ShellScript shell_scan(const char *text, gssize (*placeholder_size)(const char *at));
void shell_script_clear(ShellScript *script);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ShellScript, shell_script_clear)

/* Whether the program may still follow this word: a wrapper such as `env`, its option, or a keyword. */
bool shell_precedes_program(const char *word);
bool shell_is_shell(const char *name);
/* The name less a system folder, such as /usr/bin/. */
const char *shell_program_name(const char *word);
