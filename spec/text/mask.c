#include "spec/text/mask.h"

#include "spec/text/escapes.h"
#include "spec/text/secret_forms.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_COLOURED_SIZE = 64 << 20, MAX_HELD_BACK = 64 << 10 };

#define ESCAPE_IN_JSON "\\u001b"

struct mask {
    GPtrArray *secrets;
    struct needles *forms;
    size_t longest; /* of the forms */
};

void mask_add(struct mask **mask, const char *secret) {
    g_autofree char *trimmed = g_strstrip(g_strdup(secret));
    if (!*trimmed)
        return;
    if (!*mask) {
        *mask = g_new(struct mask, 1);
        **mask = (struct mask){g_ptr_array_new_with_free_func(g_free), needles_new(), 0};
    }
    const GPtrArray *forms = needles_list((*mask)->forms);
    guint known = forms->len;
    secret_forms_add((*mask)->forms, trimmed);
    for (guint i = known; i < forms->len; i++)
        (*mask)->longest = MAX((*mask)->longest, ((const GString *)forms->pdata[i])->len);
    g_ptr_array_add((*mask)->secrets, g_steal_pointer(&trimmed));
}

const char *mask_secret(const struct mask *mask, guint index) {
    return mask && index < mask->secrets->len ? mask->secrets->pdata[index] : NULL;
}

void mask_free(struct mask *mask) {
    if (!mask)
        return;
    g_ptr_array_unref(mask->secrets);
    needles_free(mask->forms);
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

static bool stop(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct needle_match match) {
    return true;
}

static bool holds_form(const struct mask *mask, struct subject text) {
    return needles_search(mask->forms, text, stop, NULL);
}

bool mask_finds(const struct mask *mask, struct subject text) {
    g_autoptr(GString) plain = mask ? uncoloured(text, NULL) : NULL;
    return mask && (holds_form(mask, text) ||
                    (plain && holds_form(mask, (struct subject){plain->str, plain->len, false})));
}

static bool count_up(void *counts, struct needle_match match) {
    ((size_t *)counts)[match.index]++;
    return false;
}

static bool count_down(void *counts, struct needle_match match) {
    return ((size_t *)counts)[match.index]-- == 0;
}

bool mask_adds(const struct mask *mask, struct subject before, struct subject after) {
    if (!mask || !holds_form(mask, after))
        return false;
    g_autofree size_t *counts = g_new0(size_t, needles_list(mask->forms)->len);
    needles_search(mask->forms, before, count_up, counts);
    return needles_search(mask->forms, after, count_down, counts);
}

struct span {
    size_t start, end;
};

static int by_start(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool add_span(void *spans, struct needle_match match) {
    g_array_append_vals(spans, &(struct span){match.start, match.end}, 1);
    return false;
}

/* `places` is NULL, or says where each byte of `text` was. */
static void find_spans(const struct mask *mask, const GString *text, const GArray *places, GArray *spans) {
    guint known = spans->len;
    needles_search(mask->forms, subject_of(text), add_span, spans);
    for (guint i = known; places && i < spans->len; i++) {
        struct span *span = &g_array_index(spans, struct span, i);
        *span = (struct span){g_array_index(places, guint32, span->start),
                              g_array_index(places, guint32, span->end - 1) + 1};
    }
}

/* Where the longest ending of `text` that could grow into a secret starts. */
static size_t undecided_from(const struct mask *mask, const GString *text) {
    const GPtrArray *forms = needles_list(mask->forms);
    const char *end = text->str + text->len, *from = end;
    for (guint i = 0; i < forms->len; i++) {
        const GString *form = forms->pdata[i];
        for (const char *p = end - MIN(text->len, form->len - 1);
             p < from && (p = memchr(p, *form->str, (size_t)(from - p))); p++)
            if (memcmp(p, form->str, (size_t)(end - p)) == 0)
                from = p;
    }
    return (size_t)(from - text->str);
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
