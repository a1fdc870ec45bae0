#include "spec/plan/diagnostics.h"

#include "spec/text/regex.h"
#include "spec/text/slug.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_SHOWN = 50, CONTEXT_COLUMNS = 70 };

struct diagnostic {
    char *file, *text;
    char *gist; /* the same for one mistake in every cell of a matrix */
    int line, column;
};

struct diagnostics {
    GArray *all;
    guint count; /* repeats included */
    bool more;
};

struct place place_at(const struct source *source, size_t offset) {
    struct place at = {source, 1, 1};
    for (size_t i = 0; i < offset; i++) {
        at.line += source->text[i] == '\n';
        at.column = source->text[i] == '\n' ? 1 : at.column + ((source->text[i] & 0xc0) != 0x80);
    }
    return at;
}

static void diagnostic_clear(void *data) {
    struct diagnostic *diagnostic = data;
    g_free(diagnostic->file);
    g_free(diagnostic->text);
    g_free(diagnostic->gist);
}

struct diagnostics *diagnostics_new(void) {
    struct diagnostics *diagnostics = g_new0(struct diagnostics, 1);
    diagnostics->all = g_array_new(false, false, sizeof(struct diagnostic));
    g_array_set_clear_func(diagnostics->all, diagnostic_clear);
    return diagnostics;
}

void diagnostics_free(struct diagnostics *diagnostics) {
    g_array_unref(diagnostics->all);
    g_free(diagnostics);
}

static const char *line_of(struct place at) {
    const char *p = at.source->text;
    for (int line = 1; line < at.line && strchr(p, '\n'); line++)
        p = strchr(p, '\n') + 1;
    return p;
}

/* What copying from a web page or a chat leaves behind, and no one can see in the message. */
static const char *pasting_hint(struct place at) {
    if (g_str_has_prefix(at.source->text, "```"))
        return HINT "the file starts with a Markdown fence; remove its ``` lines";
    for (int back = 0; back <= 1 && at.line > back; back++) {
        const char *line = line_of((struct place){at.source, at.line - back, 1});
        const char *space = memmem(line, strcspn(line, "\n"), "\xc2\xa0", 2);
        if (space && (space == line || strchr(" :-", space[-1])))
            return HINT "this line or the one above has a no-break space (U+00A0); type a plain space there";
    }
    return NULL;
}

static void append_source_line(GString *out, struct place at) {
    const char *p = line_of(at);
    if (!*p || *p == '\n')
        return;
    int first = MAX(1, at.column - CONTEXT_COLUMNS);
    g_string_append_printf(out, "\n%6d | ", at.line);
    for (int column = 1; *p && *p != '\n' && column < at.column + CONTEXT_COLUMNS; column++) {
        if (column >= first)
            g_string_append_unichar(out, *p == '\t' ? ' ' : g_utf8_get_char(p));
        p = g_utf8_next_char(p);
    }
    g_string_append_printf(out, "\n       | %*s", at.column - first + 1, "^");
}

static char *render(struct place at, const char *message) {
    if (!at.source || at.source->made_up)
        return g_strdup_printf("fleetrun: error: %s\n", message);
    const char *hint = strstr(message, HINT);
    int length = (int)(hint ? (size_t)(hint - message) : strlen(message));
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%s:%d:%d: error: %.*s", at.source->name, at.line, at.column, length, message);
    append_source_line(out, at);
    g_string_append_printf(out, "%s\n", pasting_hint(at) ?: hint ?: "");
    return g_string_free(out, false);
}

static char *gist_of(const char *text) {
    return g_string_free(regex_remove_all(regex_constant("node '[^'[]+\\K\\[[^]]*\\]"),
                                          (struct subject){text, strlen(text), false}),
                         false);
}

bool diagnose(struct diagnostics *diagnostics, struct place at, const char *format, ...) {
    diagnostics->count++;
    if (diagnostics->more)
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *bytes = g_strdup_vprintf(format, arguments), *message = slug_escape(bytes);
    va_end(arguments);
    g_autofree char *text = render(at, message), *gist = at.source ? gist_of(text) : g_strdup(text);
    for (guint i = 0; i < diagnostics->all->len; i++)
        if (strcmp(g_array_index(diagnostics->all, struct diagnostic, i).gist, gist) == 0)
            return false;
    diagnostics->more = diagnostics->all->len == MAX_SHOWN;
    if (!diagnostics->more) {
        struct diagnostic added = {g_strdup(at.source ? at.source->name : ""), g_steal_pointer(&text),
                                   g_steal_pointer(&gist), at.line, at.column};
        g_array_append_val(diagnostics->all, added);
    }
    return false;
}

bool diagnostics_any(const struct diagnostics *diagnostics) {
    return diagnostics->all->len > 0;
}

guint diagnostics_count(const struct diagnostics *diagnostics) {
    return diagnostics->count;
}

bool diagnostics_full(const struct diagnostics *diagnostics) {
    return diagnostics->more;
}

void diagnostics_mask(struct diagnostics *diagnostics, const struct mask *mask) {
    for (guint i = 0; i < diagnostics->all->len; i++) {
        char **text = &g_array_index(diagnostics->all, struct diagnostic, i).text;
        g_autofree char *plain = *text;
        *text = mask_text(mask, plain) ?: g_steal_pointer(&plain);
    }
}

char *diagnostics_first(const struct diagnostics *diagnostics) {
    const char *text = g_array_index(diagnostics->all, struct diagnostic, 0).text;
    return g_strchomp(g_strdup_printf("%.*s%s", (int)strcspn(text, "\n"), text, strstr(text, HINT) ?: ""));
}

static int by_place(const void *left, const void *right) {
    const struct diagnostic *a = left, *b = right;
    return strcmp(a->file, b->file) ?: (a->line - b->line) ?: a->column - b->column;
}

char *diagnostics_render(struct diagnostics *diagnostics) {
    GString *out = g_string_new(NULL);
    g_array_sort(diagnostics->all, by_place);
    for (guint i = 0; i < diagnostics->all->len; i++)
        text_append_printable(out, g_array_index(diagnostics->all, struct diagnostic, i).text);
    if (diagnostics->more)
        g_string_append_printf(out, "fleetrun: stopped after %d errors\n", MAX_SHOWN);
    return g_string_free(out, false);
}
