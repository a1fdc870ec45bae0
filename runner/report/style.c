#include "runner/report/style.h"

#include <string.h>
#include <unistd.h>

#define RED "1;31"
#define GREEN "32"
#define YELLOW "33"
#define BOLD "1"
#define FAINT "2"

static const struct {
    const char *before; /* NULL for a word that opens its line */
    const char *word, *after, *colour;
} accents[] = {
    {NULL, "passed", "  ", GREEN},     {NULL, "FAILED", "  ", RED},       {NULL, "failed", "  ", RED},
    {NULL, "DIFFERS", "  ", RED},      {NULL, "skipped", "  ", FAINT},    {NULL, "cancelled", "  ", YELLOW},
    {NULL, "retrying", "  ", YELLOW},  {NULL, "repairing", "  ", YELLOW}, {NULL, "revising", "  ", YELLOW},
    {NULL, "rejects", "  ", YELLOW},   {NULL, "running", "  ", BOLD},     {NULL, "root causes:", " ", RED},
    {": ", "passed", " in ", GREEN},   {": ", "FAILED", " in ", RED},     {": ", "cancelled", " in ", YELLOW},
    {": ", "skipped", " in ", YELLOW}, {NULL, "flaky", "  ", YELLOW},     {NULL, "conflict", "  ", YELLOW},
    {NULL, "merging", "  ", YELLOW},   {NULL, "waiting", "  ", YELLOW},   {": ", "waiting", " in ", YELLOW},
};

bool style_is_terminal(FILE *out) {
    const char *kind = g_getenv("TERM");
    return kind && *kind && !g_str_equal(kind, "dumb") && isatty(fileno(out));
}

bool style_wants_colour(FILE *out) {
    const char *refusal = g_getenv("NO_COLOR");
    return !(refusal && *refusal) && style_is_terminal(out);
}

static bool skip(const char **text, const char *prefix) {
    bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += found ? strlen(prefix) : 0;
    return found;
}

/* Appends the line as far as the end of its coloured word, if it has one, and returns the rest. */
static const char *append_accent(GString *out, const char *line) {
    for (size_t i = 0; *line != ' ' && *line != '[' && i < G_N_ELEMENTS(accents); i++) {
        const char *word = accents[i].before ? line + strcspn(line, ":\n") : line;
        if (!skip(&word, accents[i].before ?: ""))
            continue;
        const char *end = word;
        if (skip(&end, accents[i].word) && skip(&end, accents[i].after)) {
            g_string_append_len(out, line, word - line);
            g_string_append_printf(out, "\033[%sm%s\033[m", accents[i].colour, accents[i].word);
            return word + strlen(accents[i].word);
        }
    }
    return line;
}

void style_colour(GString *out, const char *lines) {
    while (*lines) {
        const char *rest = append_accent(out, lines);
        lines = strchrnul(rest, '\n');
        lines += *lines == '\n';
        g_string_append_len(out, rest, lines - rest);
    }
}

static int character_width(const char *at) {
    gunichar character = g_utf8_get_char(at);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

int style_width(const char *line) {
    int width = 0;
    for (; *line; line = g_utf8_next_char(line))
        width += character_width(line);
    return width;
}

int style_fit(GString *out, const char *line, int columns) {
    bool cut = columns > 0 && style_width(line) > columns;
    int width = cut;
    for (; *line && width + character_width(line) <= columns; line = g_utf8_next_char(line)) {
        width += character_width(line);
        g_string_append_unichar(out, *line == '\t' ? ' ' : g_utf8_get_char(line));
    }
    g_string_append(out, cut ? "…" : "");
    return width;
}
