#include "spec/text/dotenv.h"

#include "spec/text/text.h"

#include <string.h>

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-"

bool dotenv_is_file_name(const char *name) {
    static const char *const templates[] = {"example", "examples", "sample",   "template", "tmpl",
                                            "tpl",     "dist",     "defaults", "schema",   NULL};
    if (!g_str_has_prefix(name, ".env.") && !g_str_has_suffix(name, ".env"))
        return false;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    char *rest = lower;
    for (const char *word; (word = strsep(&rest, "._-"));)
        if (text_index(templates, word) >= 0)
            return false;
    return true;
}

static const char *skip_blanks(const char *p) {
    return p + strspn(p, BLANKS);
}

/* A key that is commented out is still a key, so a leading # is passed over too. */
static const char *find_name(const char *line) {
    const char *p = line + strspn(line, BLANKS "#\xef\xbb\xbf");
    return g_str_has_prefix(p, "export ") || g_str_has_prefix(p, "export\t")
               ? skip_blanks(p + strlen("export"))
               : p;
}

/* The quote that closes the one at `open`, or NULL. Only a comment may follow it on its line, so that a quote
 * that was left open does not swallow the assignments below. */
static const char *find_closing_quote(const char *open) {
    const char *p = open + 1;
    for (; *p && *p != *open; p++)
        p += *p == '\\' && p[1] && (*open == '"' || (p[1] == *open && !strchr(BLANKS LINE_ENDS, p[2])));
    bool on_its_line = !memchr(open, '\n', (size_t)(p - open));
    return *p && (on_its_line || strchr("#" LINE_ENDS, *skip_blanks(p + 1))) ? p : NULL;
}

static const char *find_unquoted_end(const char *start) {
    const char *end = start;
    for (const char *p = start; !strchr(LINE_ENDS, *p) && !(*p == '#' && strchr(BLANKS, p[-1])); p++)
        if (!strchr(BLANKS, *p))
            end = p + 1;
    return end;
}

static char *unescape(const char *written, char quote) {
    static const char letters[] = "nrt", controls[] = "\n\r\t";
    const char *escapable = quote == '"' ? "nrt\"\\$`" : quote ? "'`" : " \"'\\$#&!";
    GString *value = g_string_new(NULL);
    for (const char *p = written; *p; p++) {
        bool is_escape = *p == '\\' && p[1] && strchr(escapable, p[1]);
        p += is_escape;
        const char *letter = is_escape ? strchr(letters, *p) : NULL;
        g_string_append_c(value, *(letter ? &controls[letter - letters] : p));
    }
    return g_string_free(value, false);
}

/* Returns a place on the last line that it read. */
static const char *read_line(const char *line, void (*visit)(void *, const struct dotenv_entry *),
                             void *data) {
    const char *name = find_name(line), *name_end = name + strspn(name, NAME_CHARACTERS),
               *sign = skip_blanks(name_end);
    bool is_comment = memchr(line, '#', (size_t)(name - line));
    if (name == name_end || !(*sign == '=' || (*sign == ':' && sign[1] == ' ' && !is_comment)))
        return line;
    const char *start = skip_blanks(sign + 1);
    const char *close = *start && strchr("\"'`", *start) ? find_closing_quote(start) : NULL;
    const char *end = close ?: find_unquoted_end(start);
    const char *quote = close ? start++ : "";
    g_autofree char *own_name = g_strndup(name, (size_t)(name_end - name)),
                    *written = g_strndup(start, (size_t)(end - start)), *value = unescape(written, *quote);
    visit(data, &(struct dotenv_entry){own_name, value, written, is_comment});
    return is_comment ? line : end;
}

void dotenv_read(GBytes *file, void (*visit)(void *data, const struct dotenv_entry *entry), void *data) {
    bool whole;
    g_autofree char *decoded = text_decode(file, &whole);
    /* Programs read these files as bytes, so one that is no UTF-8 must not hide the rest. */
    g_autofree char *bytes = whole ? NULL : g_strndup(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    for (const char *p = bytes ?: decoded; *p; p += strspn(p, LINE_ENDS)) {
        p = read_line(p, visit, data);
        p += strcspn(p, LINE_ENDS);
    }
}
