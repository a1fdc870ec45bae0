/* Only the gram, a few bytes, at every STRIDE-th place of the text is looked up. Wherever a long needle lies,
 * one of its first STRIDE grams falls on such a place. */
#include "spec/text/needles.h"

#include "spec/text/text.h"

#include <string.h>

enum { GRAM = sizeof(guint32), STRIDE = 5, SHORTEST_LONG_NEEDLE = GRAM + STRIDE - 1, BUCKET_BITS = 14 };

struct gram {
    guint32 bytes;
    guint needle, offset;
    guint next; /* in its bucket, counted from 1; or 0 */
};

struct needles {
    GPtrArray *list;
    GHashTable *known;
    GArray *short_ones; /* of indices */
    GArray *grams;
    guint buckets[1 << BUCKET_BITS]; /* the first gram of each, counted from 1; or 0 */
};

struct needles *needles_new(void) {
    struct needles *needles = g_new0(struct needles, 1);
    needles->list = g_ptr_array_new_with_free_func(text_free_string);
    needles->known = g_hash_table_new(g_str_hash, g_str_equal);
    needles->short_ones = g_array_new(false, false, sizeof(guint));
    needles->grams = g_array_new(false, false, sizeof(struct gram));
    return needles;
}

void needles_free(struct needles *needles) {
    g_hash_table_unref(needles->known);
    g_ptr_array_unref(needles->list);
    g_array_unref(needles->short_ones);
    g_array_unref(needles->grams);
    g_free(needles);
}

static guint32 gram_at(const char *p) {
    guint32 bytes;
    memcpy(&bytes, p, GRAM);
    return bytes;
}

/* Fibonacci hashing. */
static guint bucket_of(guint32 bytes) {
    return (bytes * 2654435769U) >> (32 - BUCKET_BITS);
}

void needles_add(struct needles *needles, const char *text) {
    if (!*text || g_hash_table_contains(needles->known, text))
        return;
    GString *needle = g_string_new(text);
    guint index = needles->list->len;
    g_ptr_array_add(needles->list, needle);
    g_hash_table_add(needles->known, needle->str);
    if (needle->len < SHORTEST_LONG_NEEDLE) {
        g_array_append_val(needles->short_ones, index);
        return;
    }
    for (guint offset = 0; offset < STRIDE; offset++) {
        guint32 bytes = gram_at(text + offset);
        guint *bucket = &needles->buckets[bucket_of(bytes)];
        struct gram gram = {bytes, index, offset, *bucket};
        *bucket = g_array_append_val(needles->grams, gram)->len;
    }
}

const GPtrArray *needles_list(const struct needles *needles) {
    return needles->list;
}

struct search {
    const struct needles *needles;
    struct subject text;
    bool (*visit)(void *data, struct needle_match match);
    void *data;
};

static bool visit_short(const struct search *search, guint index) {
    const GString *needle = search->needles->list->pdata[index];
    const char *text = search->text.bytes, *end = text + search->text.size;
    for (const char *p = text; (p = memmem(p, (size_t)(end - p), needle->str, needle->len)); p++) {
        size_t start = (size_t)(p - text);
        if (search->visit(search->data, (struct needle_match){index, start, start + needle->len}))
            return true;
    }
    return false;
}

static bool visit_long(const struct search *search, size_t at) {
    guint32 bytes = gram_at(search->text.bytes + at);
    for (guint next = search->needles->buckets[bucket_of(bytes)]; next;) {
        const struct gram *gram = &g_array_index(search->needles->grams, struct gram, next - 1);
        next = gram->next;
        if (gram->bytes != bytes || gram->offset > at)
            continue;
        const GString *needle = search->needles->list->pdata[gram->needle];
        struct needle_match match = {gram->needle, at - gram->offset, at - gram->offset + needle->len};
        if (match.end <= search->text.size &&
            memcmp(search->text.bytes + match.start, needle->str, needle->len) == 0 &&
            search->visit(search->data, match))
            return true;
    }
    return false;
}

bool needles_search(const struct needles *needles, struct subject text,
                    bool (*visit)(void *data, struct needle_match match), void *data) {
    struct search search = {needles, text, visit, data};
    for (guint i = 0; text.size && i < needles->short_ones->len; i++)
        if (visit_short(&search, g_array_index(needles->short_ones, guint, i)))
            return true;
    for (size_t at = 0; at + GRAM <= text.size; at += STRIDE)
        if (G_UNLIKELY(needles->buckets[bucket_of(gram_at(text.bytes + at))]) && visit_long(&search, at))
            return true;
    return false;
}
