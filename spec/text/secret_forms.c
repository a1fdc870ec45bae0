#include "spec/text/secret_forms.h"

#include "spec/text/json.h"

#include <string.h>

/* A shorter part or encoding of a secret would turn up by chance. */
enum { SHORTEST_PART = 8 };

/* The ways in which JSON encoders differ. */
enum { ESCAPE_SLASH = 1, ESCAPE_UNICODE = 2, ESCAPE_HTML = 4, UPPER_HEX = 8, ESCAPE_STYLES = 16 };

static char *escape(const char *text, int style) {
    GString *out = g_string_new(NULL);
    for (const char *p = text; *p; p = g_utf8_next_char(p)) {
        size_t size = (size_t)(g_utf8_next_char(p) - p);
        if ((size > 1 && style & ESCAPE_UNICODE) || (strchr("<>&", *p) && style & ESCAPE_HTML)) {
            g_autofree gunichar2 *units = g_utf8_to_utf16(p, (glong)size, NULL, NULL, NULL);
            for (const gunichar2 *unit = units; *unit; unit++)
                g_string_append_printf(out, style & UPPER_HEX ? "\\u%04X" : "\\u%04x", *unit);
        } else if (*p == '/' && style & ESCAPE_SLASH) {
            g_string_append(out, "\\/");
        } else {
            json_append_escaped(out, p, size);
        }
    }
    return g_string_free(out, false);
}

static void add_escaped(struct needles *forms, const char *secret) {
    g_autofree char *text = g_utf8_make_valid(secret, -1);
    for (int style = 0; style < ESCAPE_STYLES; style++) {
        /* Twice, for JSON that is quoted in JSON, as a tool's result is in an agent's event. */
        g_autofree char *once = escape(text, style), *twice = escape(once, 0);
        needles_add(forms, once);
        needles_add(forms, twice);
    }
    g_autoptr(GString) in_regex = g_string_new(NULL);
    regex_append_literal(in_regex, text);
    needles_add(forms, in_regex->str);
    needles_add(forms, text);
}

static char *url_encode(const char *text, const char *kept, const char *hex, bool space_is_plus) {
    GString *out = g_string_new(NULL);
    for (const guchar *p = (const guchar *)text; *p; p++) {
        if (g_ascii_isalnum(*p) || strchr(kept, *p))
            g_string_append_c(out, (char)*p);
        else if (*p == ' ' && space_is_plus)
            g_string_append_c(out, '+');
        else
            g_string_append_len(out, (char[]){'%', hex[*p / 16], hex[*p % 16]}, 3);
    }
    return g_string_free(out, false);
}

static void add_url_encoded(struct needles *forms, const char *secret) {
    static const char *const kept[] = {
        "-._~",                 /* RFC 3986 */
        "-._~/",                /* Python's quote */
        "-._~!*'()",            /* encodeURIComponent */
        "-._~!*'();/?:@&=+$,#", /* encodeURI */
        "-._*",                 /* HTML forms, and Java */
        "-._",                  /* PHP's urlencode */
        "-._!*()",              /* .NET */
        "-._~$&+,;=",           /* Go, in a URL's password */
    };
    static const char *const hex[] = {"0123456789ABCDEF", "0123456789abcdef"};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        for (int style = 0; style < 4; style++) {
            g_autofree char *encoded = url_encode(secret, kept[i], hex[style % 2], style / 2);
            needles_add(forms, encoded);
        }
    }
}

static void add_base64_alphabets(struct needles *forms, const char *start, size_t size) {
    g_autofree char *standard = g_strndup(start, size), *in_json = escape(standard, ESCAPE_SLASH);
    needles_add(forms, standard);
    needles_add(forms, in_json);
    needles_add(forms, g_strdelimit(g_strdelimit(standard, "+", '-'), "/", '_'));
}

/* As openssl and base64(1) break their lines. */
static void add_base64_wrapped(struct needles *forms, const char *start, size_t size) {
    static const size_t widths[] = {64, 76};
    for (size_t i = 0; i < G_N_ELEMENTS(widths) && size > widths[i]; i++) {
        g_autoptr(GString) lines = g_string_new(NULL);
        for (size_t at = 0; at < size; at += widths[i])
            g_string_append_len(g_string_append(lines, at ? "\n" : ""), start + at,
                                (gssize)MIN(widths[i], size - at));
        g_autofree char *once = escape(lines->str, 0), *twice = escape(once, 0);
        needles_add(forms, lines->str);
        needles_add(forms, once);
        needles_add(forms, twice);
    }
}

/* Within a longer text, such as user:password, a secret starts at any of three places in a group of bytes,
 * and shares its first and last digits with its neighbours. */
static void add_base64(struct needles *forms, const char *secret) {
    for (int before = 0; before < 3; before++) {
        g_autofree char *shifted = g_strdup_printf("%*s%s", before, "", secret);
        g_autofree char *digits = g_base64_encode((const guchar *)shifted, strlen(shifted));
        size_t own_start = ((size_t)before * 8 + 5) / 6, own_end = strlen(shifted) * 8 / 6;
        if (own_end < own_start + SHORTEST_PART)
            continue;
        add_base64_alphabets(forms, digits + own_start, own_end - own_start);
        add_base64_alphabets(forms, digits + own_start, strlen(digits) - own_start);
        if (!before)
            add_base64_wrapped(forms, digits, own_end);
    }
}

GStrv secret_lines(const char *secret) {
    g_autoptr(GStrvBuilder) telling = g_strv_builder_new();
    g_auto(GStrv) lines = g_strsplit(secret, "\n", -1);
    bool any = false;
    for (char **line = lines; *line; line++) {
        if (strlen(g_strstrip(*line)) >= SHORTEST_PART && !g_str_has_prefix(*line, "-----")) {
            g_strv_builder_add(telling, *line);
            any = true;
        }
    }
    if (!any)
        g_strv_builder_add(telling, secret);
    return g_strv_builder_end(telling);
}

void secret_forms_add(struct needles *forms, const char *secret) {
    needles_add(forms, secret);
    add_escaped(forms, secret);
    add_url_encoded(forms, secret);
    add_base64(forms, secret);
    g_auto(GStrv) lines = secret_lines(secret);
    for (char **line = lines; *line; line++)
        needles_add(forms, *line);
}
