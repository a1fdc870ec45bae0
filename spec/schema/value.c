#include "spec/schema/value.h"

#include "spec/schema/node.h"
#include "spec/text/text.h"

#include <math.h>
#include <string.h>

enum { BRIEF_BYTES = 160 };

/* Both in the order of `enum type`. */
static const char *const type_names[] = {"null",   "boolean", "integer", "number",
                                         "string", "array",   "object",  NULL};
static const char *const type_phrases[] = {"null",     "a boolean", "an integer", "a number",
                                           "a string", "an array",  "an object"};

unsigned value_types(const json_t *value) {
    static const unsigned types[] = {[JSON_OBJECT] = TYPE_OBJECT, [JSON_ARRAY] = TYPE_ARRAY,
                                     [JSON_STRING] = TYPE_STRING, [JSON_INTEGER] = TYPE_NUMBER | TYPE_INTEGER,
                                     [JSON_REAL] = TYPE_NUMBER,   [JSON_TRUE] = TYPE_BOOLEAN,
                                     [JSON_FALSE] = TYPE_BOOLEAN, [JSON_NULL] = TYPE_NULL};
    bool whole = json_is_real(value) && floor(json_real_value(value)) == json_real_value(value);
    return types[json_typeof(value)] | (whole ? TYPE_INTEGER : 0);
}

unsigned value_type_named(const char *name) {
    int index = text_index(type_names, name);
    return index < 0 ? 0 : 1U << index;
}

char *value_describe_types(unsigned types) {
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(type_phrases); i++)
        if (types & 1U << i)
            g_string_append_printf(out, "%s%s", out->len ? " or " : "", type_phrases[i]);
    return g_string_free(out, false);
}

long double value_number(const json_t *number) {
    return json_is_integer(number) ? (long double)json_integer_value(number) : json_real_value(number);
}

/* A magnitude: `digits`, with no trailing zeros, times ten to the `exponent`. */
struct decimal {
    guint64 digits;
    gint64 exponent;
};

static struct decimal decimal_of_real(double real) {
    static const char *const formats[] = {"%.14e", "%.15e", "%.16e"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], real), NULL) == real)
            break;
    struct decimal decimal = {0, 1};
    const char *p = text;
    for (; *p != 'e'; p++) {
        if (*p != '.') {
            decimal.digits = decimal.digits * 10 + (guint64)(*p - '0');
            decimal.exponent--;
        }
    }
    decimal.exponent += g_ascii_strtoll(p + 1, NULL, 10);
    return decimal;
}

static struct decimal decimal_of(const json_t *number) {
    json_int_t whole = json_integer_value(number);
    struct decimal decimal = {whole < 0 ? -(guint64)whole : (guint64)whole, 0};
    if (json_is_real(number))
        decimal = decimal_of_real(fabs(json_real_value(number)));
    for (; decimal.digits && decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    return decimal;
}

bool value_is_multiple(const json_t *number, const json_t *divisor) {
    struct decimal a = decimal_of(number), b = decimal_of(divisor);
    if (!a.digits || !b.digits || a.exponent < b.exponent)
        return !a.digits;
    /* Each power of ten cancels a two and a five of the divisor. */
    for (gint64 i = MIN(a.exponent - b.exponent, 64); i > 0; i--) {
        b.digits /= b.digits % 2 ? 1 : 2;
        b.digits /= b.digits % 5 ? 1 : 5;
    }
    return a.digits % b.digits == 0;
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    return strcmp(a, b);
}

GTree *value_index_new(void) {
    return g_tree_new_full(compare_names, NULL, g_free, NULL);
}

static void append_string(GString *out, const char *text, size_t size) {
    g_string_append_c(out, '"');
    json_append_escaped(out, text, size);
    g_string_append_c(out, '"');
}

static bool append_canonical(GString *out, const json_t *value, size_t limit, int depth);

static bool append_members(GString *out, const json_t *object, size_t limit, int depth) {
    g_autoptr(GTree) sorted = g_tree_new_with_data(compare_names, NULL);
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)object, name, member) g_tree_insert(sorted, (char *)name, member);
    for (GTreeNode *entry = g_tree_node_first(sorted); entry; entry = g_tree_node_next(entry)) {
        append_string(out, g_tree_node_key(entry), strlen(g_tree_node_key(entry)));
        if (!append_canonical(out, g_tree_node_value(entry), limit, depth + 1))
            return false;
    }
    return true;
}

static bool append_canonical(GString *out, const json_t *value, size_t limit, int depth) {
    size_t least = json_object_size(value) + json_array_size(value) + json_string_length(value);
    if (depth > JSON_DEPTH_LIMIT || out->len + least > limit)
        return false;
    if (json_is_object(value)) {
        if (!append_members(g_string_append_c(out, '{'), value, limit, depth))
            return false;
    } else if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!append_canonical(out, json_array_get(value, i), limit, depth + 1))
                return false;
    } else if (json_is_string(value)) {
        append_string(out, json_string_value(value), json_string_length(value));
    } else if (value_types(value) & TYPE_INTEGER && value_number(value) >= -0x1p63L &&
               value_number(value) < 0x1p63L) {
        json_put_count(out, NULL, (gint64)value_number(value));
    } else {
        json_put(out, NULL, value);
    }
    return g_string_append_c(out, ';')->len <= limit;
}

bool value_append_canonical(GString *out, const json_t *value, size_t limit) {
    return append_canonical(out, value, limit, 0);
}

static struct brief brief_of(const GString *text) {
    struct brief brief;
    size_t size = MIN(text->len, BRIEF_BYTES);
    while (size && (text->str[size] & 0xc0) == 0x80)
        size--;
    g_snprintf(brief.text, sizeof brief.text, "%.*s%s", (int)size, text->str, size < text->len ? "…" : "");
    return brief;
}

struct brief value_brief_name(const char *name) {
    g_autoptr(GString) text = g_string_new(NULL);
    append_string(text, name, strnlen(name, BRIEF_BYTES));
    return brief_of(text);
}

struct brief value_brief(const json_t *value) {
    if (json_is_string(value))
        return value_brief_name(json_string_value(value));
    g_autoptr(GString) text = g_string_new(NULL);
    if (value_append_canonical(text, value, BRIEF_BYTES))
        json_put(g_string_truncate(text, 0), NULL, value);
    else
        g_string_assign(text, json_is_array(value) ? "[…]" : "{…}");
    return brief_of(text);
}
