#include "spec/text/mask.h"

#include "spec/text/escapes.h"
#include "spec/text/text.h"

#include <string.h>

enum { SHORTEST_LINE = 8, MAX_COLOURED_SIZE = 64 << 20, MAX_HELD_BACK = 64 << 10 };

#define ESCAPE_IN_JSON "\\u001b"

struct mask {
    GPtrArray *forms; /* of GString */
    size_t longest;
};

/* The ways in which encoders differ. */
enum { ESCAPE_SLASH = 1, ESCAPE_UNICODE = 2, ESCAPE_HTML = 4, UPPER_HEX = 8, ESCAPE_STYLES = 16 };

static void add_form(struct mask *mask, const char *text) {
    for (guint i = 0; i < mask->forms->len; i++)
        if (strcmp(((GString *)mask->forms->pdata[i])->str, text) == 0)
            return;
    g_ptr_array_add(mask->forms, g_string_new(text));
    mask->longest = MAX(mask->longest, strlen(text));
}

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

static void add_forms(struct mask *mask, const char *secret) {
    g_autofree char *text = g_utf8_make_valid(secret, -1);
    add_form(mask, secret);
    for (int style = 0; style < ESCAPE_STYLES; style++) {
        /* Twice, for JSON that is quoted in JSON, as a tool's result is in an agent's event. */
        g_autofree char *once = escape(text, style), *twice = escape(once, 0);
        add_form(mask, once);
        add_form(mask, twice);
    }
    g_autoptr(GString) in_regex = g_string_new(NULL);
    regex_append_literal(in_regex, text);
    add_form(mask, in_regex->str);
    add_form(mask, text);
}

void mask_add(struct mask **mask, const char *secret) {
    g_autofree char *trimmed = g_strstrip(g_strdup(secret));
    if (!*trimmed)
        return;
    if (!*mask) {
        *mask = g_new0(struct mask, 1);
        (*mask)->forms = g_ptr_array_new_with_free_func(text_free_string);
    }
    add_forms(*mask, trimmed);
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    for (char **line = lines; lines[1] && *line; line++)
        if (strlen(g_strstrip(*line)) >= SHORTEST_LINE && !g_str_has_prefix(*line, "-----"))
            add_form(*mask, *line);
}

void mask_free(struct mask *mask) {
    if (!mask)
        return;
    g_ptr_array_unref(mask->forms);
    g_free(mask);
}

/* The length of the terminal's escape sequence at `p`, which may be cut short by the text's end; or 0. */
static size_t escape_length(const char *p, const char *end) {
    size_t left = (size_t)(end - p), in_json = MIN(left, strlen(ESCAPE_IN_JSON));
    size_t length = *p == '\033'                                                         ? 1
                    : *p == '\\' && g_ascii_strncasecmp(p, ESCAPE_IN_JSON, in_json) == 0 ? in_json
                                                                                         : 0;
    if (!length)
        return 0;
    /* In JSON no byte would stop the search for the end of a link or a title. */
    if (*p == '\\' && length < left && p[length] != '[' && p[length] != '(')
        return length;
    return (size_t)(escapes_skip(p + length, end) - p);
}

/* A program may colour a part of a secret, and whoever reads its output sees the whole. So secrets are also
 * looked for in the text without its escape sequences. NULL if it has none. `places`, if given, gets the
 * place in `text` of each byte that is left. */
static GString *uncoloured(struct subject text, GArray *places) {
    if (!text.size || text.size > MAX_COLOURED_SIZE ||
        (!memchr(text.bytes, '\033', text.size) &&
         !memmem(text.bytes, text.size, ESCAPE_IN_JSON, strlen(ESCAPE_IN_JSON) - 1)))
        return NULL;
    GString *plain = g_string_sized_new(text.size);
    for (guint32 at = 0, length; at < text.size; at += MAX(length, 1)) {
        length = (guint32)escape_length(text.bytes + at, text.bytes + text.size);
        if (!length)
            g_string_append_c(plain, text.bytes[at]);
        if (!length && places)
            g_array_append_val(places, at);
    }
    return plain;
}

static bool holds_form(const struct mask *mask, struct subject text) {
    for (guint i = 0; i < mask->forms->len; i++) {
        const GString *form = mask->forms->pdata[i];
        if (form->len <= text.size && memmem(text.bytes, text.size, form->str, form->len))
            return true;
    }
    return false;
}

bool mask_finds(const struct mask *mask, struct subject text) {
    g_autoptr(GString) plain = mask ? uncoloured(text, NULL) : NULL;
    return mask && (holds_form(mask, text) ||
                    (plain && holds_form(mask, (struct subject){plain->str, plain->len, false})));
}

static size_t occurrences(const GString *form, struct subject text) {
    size_t count = 0;
    const char *end = text.bytes + text.size;
    for (const char *p = text.bytes; (p = memmem(p, (size_t)(end - p), form->str, form->len)); p += form->len)
        count++;
    return count;
}

bool mask_adds(const struct mask *mask, struct subject before, struct subject after) {
    for (guint i = 0; mask && i < mask->forms->len; i++) {
        size_t now = occurrences(mask->forms->pdata[i], after);
        if (now && now > occurrences(mask->forms->pdata[i], before))
            return true;
    }
    return false;
}

struct span {
    size_t start, end;
};

static int by_start(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* `places` is NULL, or says where each byte of `text` was. */
static void find_spans(const struct mask *mask, const GString *text, const GArray *places, GArray *spans) {
    for (guint i = 0; i < mask->forms->len; i++) {
        const GString *form = mask->forms->pdata[i];
        const char *end = text->str + text->len;
        for (const char *p = text->str; (p = memmem(p, (size_t)(end - p), form->str, form->len)); p++) {
            struct span span = {(size_t)(p - text->str), (size_t)(p - text->str) + form->len};
            if (places)
                span = (struct span){g_array_index(places, guint32, span.start),
                                     g_array_index(places, guint32, span.end - 1) + 1};
            g_array_append_val(spans, span);
        }
    }
}

/* Where the longest ending of `text` that could grow into a secret starts. */
static size_t undecided_from(const struct mask *mask, const GString *text) {
    size_t from = text->len;
    for (guint i = 0; i < mask->forms->len; i++) {
        const GString *form = mask->forms->pdata[i];
        for (size_t at = text->len - MIN(text->len, form->len - 1); at < from; at++)
            if (text->str[at] == *form->str && memcmp(text->str + at, form->str, text->len - at) == 0)
                from = at;
    }
    return from;
}

struct masked_piece mask_stream_feed(struct mask_stream *stream, const char *bytes, size_t size, bool last) {
    if (!stream->mask || (!stream->raw && !size))
        return (struct masked_piece){{bytes, size, false}, {bytes, size, false}};
    GString *raw = stream->raw = stream->raw ?: g_string_new(NULL);
    GString *masked = stream->masked = stream->masked ?: g_string_new(NULL);
    g_string_append_len(g_string_erase(raw, 0, (gssize)stream->settled), bytes, (gssize)size);
    g_string_truncate(masked, 0);
    size_t settled = last ? raw->len : undecided_from(stream->mask, raw), done = stream->covered;
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct span));
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(guint32));
    g_autoptr(GString) plain = uncoloured((struct subject){raw->str, raw->len, false}, places);
    find_spans(stream->mask, raw, NULL, spans);
    if (plain)
        find_spans(stream->mask, plain, places, spans);
    size_t open = plain && !last ? undecided_from(stream->mask, plain) : places->len;
    if (open < places->len && raw->len - g_array_index(places, guint32, open) < MAX_HELD_BACK)
        settled = MIN(settled, g_array_index(places, guint32, open));
    stream->settled = settled;
    g_array_sort(spans, by_start);
    for (guint i = 0; i < spans->len && g_array_index(spans, struct span, i).start < settled; i++) {
        struct span span = g_array_index(spans, struct span, i);
        if (span.start >= done)
            g_string_append(g_string_append_len(masked, raw->str + done, (gssize)(span.start - done)),
                            MASKED);
        done = MAX(done, span.end);
        stream->found = true;
    }
    if (done < settled)
        g_string_append_len(masked, raw->str + done, (gssize)(settled - done));
    stream->covered = done - MIN(done, settled);
    return (struct masked_piece){{raw->str, settled, false}, {masked->str, masked->len, false}};
}

void mask_stream_clear(struct mask_stream *stream) {
    g_clear_pointer(&stream->raw, text_free_string);
    g_clear_pointer(&stream->masked, text_free_string);
}

static void append_masked(GString *out, struct mask_stream stream, const char *bytes, size_t size,
                          bool last) {
    struct subject masked = mask_stream_feed(&stream, bytes, size, last).masked;
    g_string_append_len(out, masked.bytes, (gssize)masked.size);
    mask_stream_clear(&stream);
}

GString *mask_ends(const struct mask *mask, struct subject text, size_t half) {
    GString *out = g_string_new(NULL);
    bool whole = text.size / 2 <= half;
    append_masked(out, (struct mask_stream){.mask = mask}, text.bytes, whole ? text.size : half, whole);
    if (!whole)
        append_masked(g_string_append(out, "\n[…]\n"),
                      (struct mask_stream){.mask = mask, .covered = mask ? mask->longest : 0},
                      text.bytes + text.size - half, half, true);
    return out;
}

char *mask_text(const struct mask *mask, const char *text) {
    struct subject subject = {text ?: "", mask && text ? strlen(text) : 0, false};
    if (!mask_finds(mask, subject))
        return NULL;
    g_autoptr(GString) masked = mask_ends(mask, subject, subject.size);
    return g_utf8_make_valid(masked->str, (gssize)masked->len);
}

static json_t *masked_copy(const struct mask *mask, json_t *value) {
    const char *key;
    json_t *member;
    size_t i;
    if (json_is_object(value) || json_is_array(value)) {
        json_t *copy = json_is_object(value) ? json_object() : json_array();
        json_array_foreach(value, i, member) json_array_append_new(copy, masked_copy(mask, member));
        json_object_foreach(value, key, member) {
            g_autofree char *masked_key = mask_text(mask, key);
            json_object_set_new(copy, masked_key ?: key, masked_copy(mask, member));
        }
        return copy;
    }
    g_autoptr(GString) plain = g_string_new(NULL);
    json_append_plain(plain, value);
    g_autofree char *masked =
        json_is_string(value) || json_is_number(value) ? mask_text(mask, plain->str) : NULL;
    return masked ? json_string(masked) : json_incref(value);
}

json_t *mask_json(const struct mask *mask, const json_t *value) {
    if (!mask || !value)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, value);
    return mask_finds(mask, (struct subject){text->str, text->len, false})
               ? masked_copy(mask, (json_t *)value)
               : NULL;
}
