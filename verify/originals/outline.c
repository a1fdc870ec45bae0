#include "verify/originals/outline.h"

#include <string.h>

struct splice {
    const struct outline_syntax *syntax;
    void *data;
    GString *out;
    bool changed, failed;
};

static void piece_free(void *data) {
    struct piece *piece = data;
    g_ptr_array_unref(piece->children);
    g_free(piece->key);
    g_free(piece->meaning);
    g_free(piece->preamble);
    g_free(piece);
}

struct piece *piece_add(struct piece *parent, enum piece_kind kind, char *key, const char *start,
                        const char *end) {
    struct piece *piece = g_new(struct piece, 1);
    *piece = (struct piece){.kind = kind, .start = start, .end = end, .body = start, .body_end = end};
    piece->key = key;
    piece->children = g_ptr_array_new_with_free_func(piece_free);
    if (parent)
        g_ptr_array_add(parent->children, piece);
    return piece;
}

static bool is_for_tests(const struct piece *piece) {
    return piece->kind == PIECE_TEST || piece->kind == PIECE_LOOSE;
}

bool piece_holds_tests(const struct piece *piece) {
    for (guint i = 0; i < piece->children->len; i++)
        if (piece_holds_tests(piece->children->pdata[i]))
            return true;
    return is_for_tests(piece);
}

/* Pairs, in their order, the children that have the same key and no partner yet. */
static void pair_children(const struct piece *old, const struct piece *new, bool by_kind,
                          GHashTable *partners) {
    g_autoptr(GHashTable) waiting =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
    for (guint i = 0, count = old->children->len; i < count + new->children->len; i++) {
        struct piece *child = i < count ? old->children->pdata[i] : new->children->pdata[i - count];
        if (g_hash_table_contains(partners, child))
            continue;
        g_autofree char *key = g_strdup_printf("%d%s", by_kind && piece_holds_tests(child), child->key);
        GQueue *queue = g_hash_table_lookup(waiting, key);
        if (!queue)
            g_hash_table_insert(waiting, g_steal_pointer(&key), queue = g_queue_new());
        if (i < count) {
            g_queue_push_tail(queue, child);
        } else if (queue->length) {
            g_hash_table_insert(partners, child, g_queue_peek_head(queue));
            g_hash_table_insert(partners, g_queue_pop_head(queue), child);
        }
    }
}

static void copy(struct splice *splice, const char *start, const char *end) {
    g_string_append_len(splice->out, start, end - start);
}

static void put_back(struct splice *splice, struct piece *old, const struct piece *new, bool in_list) {
    splice->changed = true;
    if (splice->syntax->prepare && !splice->syntax->prepare(old, new, splice->data)) {
        splice->failed = true;
        if (new)
            copy(splice, new->start, new->end);
        return;
    }
    copy(splice, old->start, old->body);
    g_string_append(splice->out, old->preamble ?: "");
    copy(splice, old->body, old->end);
    if (in_list && old->end[-1] != ',')
        g_string_append_c(splice->out, ',');
}

static void revive(struct splice *splice, struct piece *old, bool in_list) {
    if (splice->out->len && splice->out->str[splice->out->len - 1] != '\n')
        g_string_append_c(splice->out, '\n');
    if (old->kind != PIECE_OTHER) {
        put_back(splice, old, NULL, in_list);
    } else if (!splice->syntax->revives_blocks) {
        splice->failed = true;
    } else {
        copy(splice, old->start, old->body);
        for (guint i = 0; i < old->children->len; i++) {
            struct piece *child = old->children->pdata[i];
            if (child->kind == PIECE_FRAME || piece_holds_tests(child))
                revive(splice, child, false);
        }
        copy(splice, old->body_end, old->end);
    }
    g_string_append_c(splice->out, '\n');
}

/* Revives the removed children of `old` that come just before the one at `end`. */
static void revive_before(struct splice *splice, const struct piece *old, guint end, GHashTable *partners) {
    guint start = end;
    while (start && !g_hash_table_contains(partners, old->children->pdata[start - 1]))
        start--;
    for (; start < end; start++)
        if (piece_holds_tests(old->children->pdata[start]))
            revive(splice, old->children->pdata[start], old->slot);
}

static void splice_piece(struct splice *splice, const struct piece *old, const struct piece *new);

static void splice_child(struct splice *splice, struct piece *old, const struct piece *new, bool in_list) {
    if (!old && is_for_tests(new)) {
        splice->changed = true;
    } else if (!old) {
        g_autoptr(GPtrArray) none = g_ptr_array_new();
        splice_piece(splice, &(struct piece){.children = none}, new);
    } else if (old->kind != PIECE_TEST && new->kind != PIECE_TEST) {
        splice_piece(splice, old, new);
    } else if (old->kind == new->kind && g_strcmp0(old->meaning, new->meaning) == 0) {
        copy(splice, new->start, new->end);
    } else {
        put_back(splice, old, new, in_list);
    }
}

static void splice_piece(struct splice *splice, const struct piece *old, const struct piece *new) {
    if (!old->children->len && !new->children->len) {
        copy(splice, new->start, new->end);
        return;
    }
    g_autoptr(GHashTable) partners = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    pair_children(old, new, true, partners);
    pair_children(old, new, false, partners);
    for (guint i = 0; i < old->children->len; i++)
        g_hash_table_insert(places, old->children->pdata[i], GUINT_TO_POINTER(i));
    const char *at = new->slot ?: new->start;
    copy(splice, new->start, at);
    if (new->slot)
        revive_before(splice, old, old->children->len, partners);
    for (guint i = 0; i < new->children->len; i++) {
        const struct piece *child = new->children->pdata[i];
        struct piece *partner = g_hash_table_lookup(partners, child);
        copy(splice, at, child->start);
        if (partner)
            revive_before(splice, old, GPOINTER_TO_UINT(g_hash_table_lookup(places, partner)), partners);
        splice_child(splice, partner, child, new->slot);
        at = child->end;
    }
    copy(splice, at, new->body_end);
    if (!new->slot)
        revive_before(splice, old, old->children->len, partners);
    copy(splice, new->body_end, new->end);
}

enum restoration outline_restore(const struct outline_syntax *syntax, void *data, const char *before,
                                 const char *after, GString *out) {
    struct piece *old = piece_add(NULL, PIECE_OTHER, NULL, before, before + strlen(before));
    struct piece *new = piece_add(NULL, PIECE_OTHER, NULL, after, after + strlen(after));
    struct splice splice = {.syntax = syntax, .data = data, .out = out};
    bool parsed = syntax->scan(old, data) && syntax->scan(new, data);
    if (parsed)
        splice_piece(&splice, old, new);
    piece_free(old);
    piece_free(new);
    if (!parsed)
        return RESTORATION_UNPARSED;
    if (splice.failed)
        return RESTORATION_PARTIAL;
    return splice.changed ? RESTORATION_DONE : RESTORATION_NEEDLESS;
}
