#include "spec/text/slug.h"

#include "spec/text/digest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { HEAD = 60, TAIL = 40, DIGEST_DIGITS = 12 };

char *slug_escape(const char *bytes) {
    if (!bytes || g_utf8_validate(bytes, -1, NULL))
        return g_strdup(bytes);
    GString *text = g_string_new(NULL);
    for (const char *end; !g_utf8_validate(bytes, -1, &end); bytes = end + 1)
        g_string_append_printf(g_string_append_len(text, bytes, end - bytes), "\\x%02x", (guchar)*end);
    return g_string_free(g_string_append(text, bytes), false);
}

char *slug_of(const char *value) {
    g_autofree char *line = slug_escape(value);
    for (char *p = line; *p; p++)
        if (g_ascii_iscntrl(*p))
            *p = ' ';
    size_t size = strlen(g_strstrip(line));
    if (size <= MAX_SLUG_SIZE && g_str_equal(line, value))
        return g_steal_pointer(&line);
    struct digest digest = digest_of(value, strlen(value));
    if (size <= HEAD + TAIL)
        return g_strdup_printf("%s~%.*s", line, DIGEST_DIGITS, digest.hex);
    /* A path's end says the most about it. */
    return g_strdup_printf("%.*s…%s~%.*s", (int)(g_utf8_prev_char(line + HEAD + 1) - line), line,
                           g_utf8_find_next_char(line + size - TAIL - 1, NULL), DIGEST_DIGITS, digest.hex);
}
