#include "spec/text/json.h"

#include "spec/text/escapes.h"
#include "spec/text/failure.h"

#include <math.h>
#include <string.h>

void json_release(void *value) {
    json_decref(value);
}

static void describe_problem(const json_error_t *problem, GError **error) {
    g_autofree char *cause = g_utf8_make_valid(problem->text, -1);
    fail(error, "%s, at line %d, column %d", cause, problem->line, problem->column);
}

json_t *json_parse(const char *bytes, size_t size, GError **error) {
    json_t *value = json_read(bytes, size, JSON_DEPTH_LIMIT);
    if (!value)
        fail(error, "it is not JSON, or is nested deeper than %d levels", JSON_DEPTH_LIMIT);
    return value;
}

static const char *next_fence(const char *text, const char *from) {
    for (const char *p = strstr(from, "```"); p; p = strstr(p + 3, "```")) {
        const char *start = p;
        while (start > text && start[-1] == ' ')
            start--;
        if (start == text || start[-1] == '\n')
            return p;
    }
    return NULL;
}

/* An answer is judged and passed on, so nothing in it may be guessed at. */
static json_t *parse_exactly(const char *bytes, size_t size, GError **error) {
    json_error_t problem;
    json_t *value = json_loadb(bytes, size, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        describe_problem(&problem, error);
    return value;
}

json_t *json_parse_answer(const char *text, GError **error) {
    const char *open = next_fence(text, text);
    const char *body = open ? strchr(open, '\n') : NULL;
    const char *close = body ? next_fence(text, body) : NULL;
    if (!close)
        return parse_exactly(text, strlen(text), error);
    if (next_fence(text, close + 3) || memmem(text, (size_t)(open - text), "{\"", 2) ||
        strstr(close, "{\"")) {
        fail(error, "it has JSON or code outside its code fence");
        return NULL;
    }
    return parse_exactly(body + 1, (size_t)(close - body - 1), error);
}

json_t *json_parse_printed(const char *text, GError **error) {
    g_autoptr(GString) plain = escapes_strip((struct subject){text, strlen(text), false});
    return json_parse_answer(plain->str, error);
}

const char *json_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

gint64 json_as_count(const json_t *value) {
    return json_is_real(value) ? (gint64)CLAMP(json_real_value(value), -1e18, 1e18)
                               : json_integer_value(value);
}

gint64 json_count(const json_t *object, const char *key) {
    return json_as_count(json_object_get(object, key));
}

bool json_flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

void json_append_escaped(GString *out, const char *text, size_t size) {
    static const char short_forms[128] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['\b'] = 'b', ['\f'] = 'f'};
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];
        /* A CI runner obeys "##[" wherever it stands in a log. */
        if (c >= ' ' && c != '"' && c != '\\' && !(c == '[' && i && text[i - 1] == '#'))
            continue;
        g_string_append_len(out, text + start, (gssize)(i - start));
        start = i + 1;
        g_string_append_c(out, '\\');
        if (short_forms[c]) {
            g_string_append_c(out, short_forms[c]);
        } else {
            const char code[] = {'u', '0', '0', (char)('0' + (c >> 4)), "0123456789abcdef"[c & 15]};
            g_string_append_len(out, code, sizeof code);
        }
    }
    g_string_append_len(out, text + start, (gssize)(size - start));
}

static void append_quoted(GString *out, const char *text) {
    g_string_append_c(out, '"');
    json_append_escaped(out, text, strlen(text));
    g_string_append_c(out, '"');
}

static void begin_member(GString *out, const char *key) {
    if (out->len && !strchr("{[\n", out->str[out->len - 1]))
        g_string_append_c(out, ',');
    if (key) {
        append_quoted(out, key);
        g_string_append_c(out, ':');
    }
}

void json_put_raw(GString *out, const char *key, const char *raw) {
    begin_member(out, key);
    g_string_append(out, raw);
}

void json_put_text(GString *out, const char *key, const char *text) {
    if (!text)
        return;
    begin_member(out, key);
    append_quoted(out, text);
}

void json_put_count(GString *out, const char *key, gint64 count) {
    char digits[24] = "", *start = digits + sizeof digits - 1;
    guint64 left = count < 0 ? -(guint64)count : (guint64)count;
    do
        *--start = (char)('0' + left % 10);
    while (left /= 10);
    if (count < 0)
        *--start = '-';
    json_put_raw(out, key, start);
}

void json_put_real(GString *out, const char *key, double real) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", real), NULL) != real)
        g_ascii_dtostr(digits, sizeof digits, real);
    json_put_raw(out, key, isfinite(real) ? digits : "null");
}

void json_put(GString *out, const char *key, const json_t *value) {
    const char *name;
    json_t *member;
    size_t i;
    if (json_is_object(value)) {
        json_put_raw(out, key, "{");
        json_object_foreach((json_t *)value, name, member) json_put(out, name, member);
        g_string_append_c(out, '}');
    } else if (json_is_array(value)) {
        json_put_raw(out, key, "[");
        json_array_foreach(value, i, member) json_put(out, NULL, member);
        g_string_append_c(out, ']');
    } else if (json_is_string(value)) {
        json_put_text(out, key, json_string_value(value));
    } else if (json_is_integer(value)) {
        json_put_count(out, key, json_integer_value(value));
    } else if (json_is_real(value)) {
        json_put_real(out, key, json_real_value(value));
    } else if (json_is_boolean(value)) {
        json_put_raw(out, key, json_is_true(value) ? "true" : "false");
    } else {
        json_put_raw(out, key, "null");
    }
}

void json_append_plain(GString *out, const json_t *value) {
    if (json_is_string(value)) {
        g_string_append(out, json_string_value(value));
        return;
    }
    g_autoptr(GString) compact = g_string_new(NULL);
    json_put(compact, NULL, value);
    g_string_append_len(out, compact->str, (gssize)compact->len);
}

bool json_same(const json_t *a, const json_t *b) {
    if (!a || !b)
        return a == b;
    if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
        return json_number_value(a) == json_number_value(b);
    if (json_is_array(a) && json_is_array(b) && json_array_size(a) == json_array_size(b)) {
        for (size_t i = 0; i < json_array_size(a); i++)
            if (!json_same(json_array_get(a, i), json_array_get(b, i)))
                return false;
        return true;
    }
    if (!json_is_object(a) || json_object_size(a) != json_object_size(b))
        return json_equal(a, b);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)a, key, value) {
        if (!json_same(value, json_object_get(b, key)))
            return false;
    }
    return json_is_object(b);
}
