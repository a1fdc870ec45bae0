/* Reads JSON into Jansson's values. Jansson's own reader takes a byte at a time through a callback, at a
 * fifth of this speed, and refuses what real programs print: half a surrogate pair, a NUL, a stray byte. */
#include "spec/text/json.h"

#include <errno.h>
#include <string.h>

enum { REPLACEMENT = 0xfffd };

struct reader {
    const char *p, *end;
    int depth_left;
    GString *texts; /* a stack: the keys of the open objects, then the string being read */
};

static bool take(struct reader *reader, char wanted) {
    while (reader->p < reader->end &&
           (*reader->p == ' ' || *reader->p == '\n' || *reader->p == '\t' || *reader->p == '\r'))
        reader->p++;
    bool found = reader->p < reader->end && *reader->p == wanted;
    reader->p += found;
    return found;
}

/* The code unit of the \uXXXX at `p`, or -1. */
static int escaped_unit(const char *p, const char *end) {
    if (end - p < 6 || p[0] != '\\' || p[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(p[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(p[i]);
    }
    return unit;
}

static bool read_escape(struct reader *reader) {
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (reader->end - reader->p >= 2 && meanings[(unsigned char)reader->p[1]]) {
        g_string_append_c(reader->texts, meanings[(unsigned char)reader->p[1]]);
        reader->p += 2;
        return true;
    }
    int unit = escaped_unit(reader->p, reader->end);
    if (unit < 0)
        return false;
    reader->p += 6;
    int low = (unit & ~0x3ff) == 0xd800 ? escaped_unit(reader->p, reader->end) : -1;
    if ((low & ~0x3ff) == 0xdc00) {
        unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
        reader->p += 6;
    }
    g_string_append_unichar(reader->texts, !unit || (unit & ~0x7ff) == 0xd800 ? REPLACEMENT : (gunichar)unit);
    return true;
}

/* After the opening quote. Pushes the text on the stack. */
static bool read_string(struct reader *reader) {
    GString *texts = reader->texts;
    size_t start = texts->len;
    unsigned seen = 0;
    for (;;) {
        const char *run = reader->p, *p = run;
        for (; p < reader->end && (unsigned char)*p >= ' ' && *p != '"' && *p != '\\'; p++)
            seen |= (unsigned char)*p;
        g_string_append_len(texts, run, p - run);
        reader->p = p;
        if (p < reader->end && *p == '"')
            break;
        if (p == reader->end || *p != '\\' || !read_escape(reader))
            return false;
    }
    reader->p++;
    if (seen & 0x80 && !g_utf8_validate_len(texts->str + start, texts->len - start, NULL)) {
        g_autofree char *mended = g_utf8_make_valid(texts->str + start, (gssize)(texts->len - start));
        g_string_append(g_string_truncate(texts, start), mended);
    }
    return true;
}

static bool skip_digits(struct reader *reader) {
    const char *start = reader->p;
    while (reader->p < reader->end && g_ascii_isdigit(*reader->p))
        reader->p++;
    return reader->p > start;
}

static bool skip_one_of(struct reader *reader, const char *characters) {
    bool found = reader->p < reader->end && *reader->p && strchr(characters, *reader->p);
    reader->p += found;
    return found;
}

static json_t *read_number(struct reader *reader) {
    const char *start = reader->p;
    skip_one_of(reader, "-");
    if (!skip_one_of(reader, "0") && !skip_digits(reader))
        return NULL;
    const char *whole_end = reader->p;
    if (skip_one_of(reader, ".") && !skip_digits(reader))
        return NULL;
    if (skip_one_of(reader, "eE")) {
        skip_one_of(reader, "+-");
        if (!skip_digits(reader))
            return NULL;
    }
    size_t mark = reader->texts->len;
    const char *digits = g_string_append_len(reader->texts, start, reader->p - start)->str + mark;
    errno = 0;
    gint64 whole = reader->p == whole_end ? g_ascii_strtoll(digits, NULL, 10) : 0;
    json_t *number = reader->p == whole_end && !errno
                         ? json_integer(whole)
                         : json_real(CLAMP(g_ascii_strtod(digits, NULL), -G_MAXDOUBLE, G_MAXDOUBLE));
    g_string_truncate(reader->texts, mark);
    return number;
}

static bool take_word(struct reader *reader, const char *word) {
    size_t size = strlen(word);
    bool found = (size_t)(reader->end - reader->p) >= size && memcmp(reader->p, word, size) == 0;
    reader->p += found ? size : 0;
    return found;
}

static json_t *read_value(struct reader *reader);

static bool read_member(struct reader *reader, json_t *container) {
    if (json_is_array(container))
        return json_array_append_new(container, read_value(reader)) == 0;
    size_t mark = reader->texts->len;
    json_t *value = take(reader, '"') && read_string(reader) && take(reader, ':') ? read_value(reader) : NULL;
    bool ok = json_object_setn_new_nocheck(container, reader->texts->str + mark, reader->texts->len - mark,
                                           value) == 0;
    g_string_truncate(reader->texts, mark);
    return ok;
}

static json_t *read_members(struct reader *reader, json_t *container, char closer) {
    bool ok = reader->depth_left-- > 0;
    if (ok && !take(reader, closer)) {
        do
            ok = read_member(reader, container);
        while (ok && take(reader, ','));
        ok = ok && take(reader, closer);
    }
    reader->depth_left++;
    if (!ok)
        json_decref(container);
    return ok ? container : NULL;
}

static json_t *read_value(struct reader *reader) {
    if (take(reader, '"')) {
        size_t mark = reader->texts->len;
        json_t *text = read_string(reader)
                           ? json_stringn_nocheck(reader->texts->str + mark, reader->texts->len - mark)
                           : NULL;
        g_string_truncate(reader->texts, mark);
        return text;
    }
    if (take(reader, '{'))
        return read_members(reader, json_object(), '}');
    if (take(reader, '['))
        return read_members(reader, json_array(), ']');
    if (take_word(reader, "true"))
        return json_true();
    if (take_word(reader, "false"))
        return json_false();
    return take_word(reader, "null") ? json_null() : read_number(reader);
}

json_t *json_read(const char *bytes, size_t size, int depth_limit) {
    g_autoptr(GString) texts = g_string_sized_new(MIN(size, 1000));
    struct reader reader = {bytes, bytes + size, depth_limit, texts};
    g_autoptr(json_t) value = read_value(&reader);
    bool trailing = take(&reader, '\0') || reader.p < reader.end;
    return trailing ? NULL : g_steal_pointer(&value);
}
