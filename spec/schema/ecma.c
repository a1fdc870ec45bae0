#include "spec/schema/ecma.h"

#include "spec/text/pcre.h"

#include <string.h>

enum { HEAP_LIMIT_KB = 64 << 10, SEARCH_COST = 20, STEP_COST = 3 };

#define SPACES "\\t-\\r\\p{Zs}\\u2028\\u2029\\ufeff"
#define NOT_SPACES                                                                                           \
    "\\x00-\\x08\\x0e-\\x1f!-\\x9f\\xa1-\\u167f\\u1681-\\u1fff\\u200b-\\u2027\\u202a-\\u202e"                \
    "\\u2030-\\u205e\\u2060-\\u2fff\\u3001-\\ufefe\\uff00-\\u{10ffff}"

/* What PCRE2 would read another way, with what to write outside a class and inside one. */
static const struct {
    const char *from, *outside, *inside;
} rewrites[] = {
    {"\\s", "[" SPACES "]", SPACES},
    {"\\S", "[^" SPACES "]", NOT_SPACES},
    {"\\v", "\\x0b", "\\x0b"},
};

/* PCRE2 knows general categories by their short names alone. */
static const char *const categories[][2] = {
    {"Letter", "L"},
    {"Cased_Letter", "L&"},
    {"Uppercase_Letter", "Lu"},
    {"Lowercase_Letter", "Ll"},
    {"Titlecase_Letter", "Lt"},
    {"Modifier_Letter", "Lm"},
    {"Other_Letter", "Lo"},
    {"Mark", "M"},
    {"Nonspacing_Mark", "Mn"},
    {"Number", "N"},
    {"Decimal_Number", "Nd"},
    {"digit", "Nd"},
    {"Punctuation", "P"},
    {"Symbol", "S"},
    {"Math_Symbol", "Sm"},
    {"Currency_Symbol", "Sc"},
    {"Separator", "Z"},
    {"Space_Separator", "Zs"},
    {"Other", "C"},
    {"Control", "Cc"},
};

/* Each of these appends the translation of what is at `p`, and returns where that ends. */
static const char *translate_property(GString *out, const char *p) {
    const char *name = p + strlen("\\p{");
    g_string_append_len(out, p, name - p);
    if (strncmp(name, "gc=", 3) == 0 || strncmp(name, "General_Category=", 17) == 0)
        name += strcspn(name, "=") + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(categories); i++) {
        size_t size = strlen(categories[i][0]);
        if (strncmp(name, categories[i][0], size) == 0 && name[size] == '}') {
            g_string_append(out, categories[i][1]);
            return name + size;
        }
    }
    return name;
}

static const char *translate_escape(GString *out, const char *p, bool in_class) {
    if (g_ascii_tolower(p[1]) == 'p' && p[2] == '{')
        return translate_property(out, p);
    for (size_t i = 0; i < G_N_ELEMENTS(rewrites); i++) {
        if (p[1] == rewrites[i].from[1]) {
            g_string_append(out, in_class ? rewrites[i].inside : rewrites[i].outside);
            return p + 2;
        }
    }
    g_string_append_len(out, p, 2);
    return p + 2;
}

static char *translate(const char *p) {
    GString *out = g_string_new(NULL);
    bool in_class = false, dot_is_all = strncmp(p, "(?s)", 4) == 0;
    while (*p) {
        if (*p == '\\' && p[1]) {
            p = translate_escape(out, p, in_class);
            continue;
        }
        if (*p == '.' && !in_class && !dot_is_all)
            g_string_append(out, "[^\\n\\r\\u2028\\u2029]");
        else
            g_string_append_c(out, *p);
        in_class = *p == '[' || (in_class && *p != ']');
        p++;
    }
    return g_string_free(out, false);
}

struct ecma *ecma_new(const char *source, GError **error) {
    g_autofree char *translated = translate(source);
    return (struct ecma *)regex_compile(translated,
                                        PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                                            PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C |
                                            PCRE2_AUTO_CALLOUT,
                                        PCRE2_EXTRA_ALT_BSUX, error);
}

void ecma_free(void *pattern) {
    pcre2_code_free(pattern);
}

size_t ecma_size(const struct ecma *pattern) {
    size_t size = 0;
    pcre2_pattern_info((const pcre2_code *)pattern, PCRE2_INFO_SIZE, &size);
    return size;
}

struct meter {
    gint64 work, position;
};

/* PCRE2's own limit starts afresh at each position, so it would not bound a search. */
static int count_step(pcre2_callout_block *step, void *data) {
    struct meter *meter = data;
    gint64 position = (gint64)step->current_position;
    meter->work -= STEP_COST + MAX(position - meter->position, 0);
    meter->position = position;
    return meter->work < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

enum regex_result ecma_search(const struct ecma *pattern, const char *text, size_t size, gint64 *work) {
    struct meter meter = {*work - SEARCH_COST - (gint64)size, 0};
    if (meter.work < 0)
        return REGEX_GAVE_UP;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_set_heap_limit(context, HEAP_LIMIT_KB);
    pcre2_set_callout(context, count_step, &meter);
    int result = pcre2_match((const pcre2_code *)pattern, (PCRE2_SPTR)text, size, 0, 0, match, context);
    pcre2_match_context_free(context);
    pcre2_match_data_free(match);
    *work = meter.work;
    return regex_result_of(result);
}
