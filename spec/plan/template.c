#include "spec/plan/template.h"

#include "spec/text/failure.h"
#include "spec/text/glob.h"
#include "spec/text/regex.h"

#include <string.h>

enum { OPEN_SIZE = 3, CLOSE_SIZE = 2 };

gssize template_placeholder_size(const char *text) {
    if (strncmp(text, TEMPLATE_OPEN, OPEN_SIZE) != 0)
        return 0;
    bool quoted = false;
    for (const char *p = text + OPEN_SIZE; *p; p++) {
        quoted ^= *p == '\'';
        if (!quoted && p[0] == '}' && p[1] == '}')
            return p + CLOSE_SIZE - text;
    }
    return -1;
}

static bool append_value(GString *out, const char *placeholder, int size, struct resolver *resolver,
                         GError **error) {
    g_autoptr(json_t) value = NULL;
    bool deferred_before = resolver->deferred;
    resolver->deferred = false;
    if (!expression_evaluate(placeholder + OPEN_SIZE, (size_t)size - OPEN_SIZE - CLOSE_SIZE, resolver, &value,
                             error))
        return false;
    if (resolver->deferred)
        g_string_append_len(out, placeholder, size);
    else if (value)
        json_append_plain(out, value);
    else
        return fail(error, "%.*s has no value" HINT "set it, or give a fallback: ${{ … || 'text' }}", size,
                    placeholder);
    resolver->deferred |= deferred_before;
    return true;
}

char *template_expand(const char *template, enum template_kind kind, struct resolver *resolver,
                      GError **error) {
    const char *open = strstr(template, TEMPLATE_OPEN);
    if (!open)
        return g_strdup(template);
    g_autoptr(GString) out = g_string_new(NULL);
    for (; open; open = strstr(template, TEMPLATE_OPEN)) {
        gssize size = template_placeholder_size(open);
        if (size < 0) {
            fail(error,
                 "${{ is never closed" HINT "end it with }}, or write ${{ '${{' }} for the text itself");
            return NULL;
        }
        g_autoptr(GString) value = g_string_new(NULL);
        if (!append_value(value, open, (int)size, resolver, error))
            return NULL;
        g_string_append_len(out, template, open - template);
        if (kind == TEMPLATE_REGEX)
            regex_append_literal(out, value->str);
        else if (kind == TEMPLATE_GLOB)
            glob_append_literal(out, value->str);
        else
            g_string_append(out, value->str);
        template = open + size;
    }
    return g_string_free(g_string_append(g_steal_pointer(&out), template), false);
}

#define SPACE " \t\n"

bool template_is_one_value(const char *text) {
    text += strspn(text, SPACE);
    gssize size = template_placeholder_size(text);
    return size > 0 && !text[(size_t)size + strspn(text + size, SPACE)];
}

bool template_evaluate(const char *text, struct resolver *resolver, json_t **value, GError **error) {
    if (!template_is_one_value(text))
        return expression_evaluate(text, strlen(text), resolver, value, error);
    text += strspn(text, SPACE);
    return expression_evaluate(text + OPEN_SIZE,
                               (size_t)template_placeholder_size(text) - OPEN_SIZE - CLOSE_SIZE, resolver,
                               value, error);
}

char *template_escape(const char *text) {
    GString *escaped = g_string_new(text);
    g_string_replace(escaped, TEMPLATE_OPEN, "${{ '${{' }}", 0);
    return g_string_free(escaped, false);
}
