#include "spec/event/change.h"

#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>

const char *const change_status_names[] = {"pending", "landed", "patch", "withheld", "branch", NULL};

/* The traits that matter after an edit has been judged, in the order of their bits. */
static const char *const trait_names[] = {"ignored", "refused",       "stale",
                                          "forced",  "replaces_work", "alters_tests"};

bool version_equal(const struct version *a, const struct version *b) {
    return a->mode == b->mode && (!a->mode || strcmp(a->digest.hex, b->digest.hex) == 0);
}

const char *edit_verb(const struct edit *edit) {
    if (!edit->before.mode)
        return "added";
    return edit->after.mode ? "modified" : "deleted";
}

static json_t *encode_version(const struct version *version) {
    return version->mode ? json_pack("{so ss}", "mode", json_sprintf("%o", version->mode), "sha256",
                                     version->digest.hex)
                         : NULL;
}

json_t *edits_encode(struct edits edits) {
    json_t *list = json_array();
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        bool is_text = g_utf8_validate(edit->path, -1, NULL);
        g_autofree char *escaped = is_text ? NULL : g_strescape(edit->path, NULL);
        json_t *entry =
            json_pack("{ss so* so*}", is_text ? "path" : "escaped_path", escaped ?: edit->path, "before",
                      encode_version(&edit->before), "after", encode_version(&edit->after));
        for (size_t i = 0; i < G_N_ELEMENTS(trait_names); i++)
            if (edit->traits & 1U << i)
                json_object_set_new(entry, trait_names[i], json_true());
        json_array_append_new(list, entry);
    }
    return list;
}

static bool decode_version(const json_t *object, struct version *version) {
    const char *digest = json_text(object, "sha256") ?: "";
    version->mode = (unsigned)g_ascii_strtoull(json_text(object, "mode") ?: "0", NULL, 8);
    g_strlcpy(version->digest.hex, digest, sizeof version->digest.hex);
    return !version->mode ||
           strspn(version->digest.hex, "0123456789abcdef") == sizeof version->digest.hex - 1;
}

struct edits edits_decode(struct arena *arena, const json_t *list) {
    struct edits edits = {ARENA_NEW(arena, struct edit, json_array_size(list)), 0};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        struct edit edit = {
            .path = json_text(entry, "path")
                        ? arena_string(arena, json_text(entry, "path"))
                        : arena_take(arena, g_strcompress(json_text(entry, "escaped_path") ?: ""))};
        for (size_t j = 0; j < G_N_ELEMENTS(trait_names); j++)
            edit.traits |= json_flag(entry, trait_names[j]) ? 1U << j : 0;
        if (path_stays_inside(edit.path) && decode_version(json_object_get(entry, "before"), &edit.before) &&
            decode_version(json_object_get(entry, "after"), &edit.after))
            edits.items[edits.count++] = edit;
    }
    return edits;
}

static int by_path(const void *left, const void *right) {
    return strcmp(((const struct edit *)left)->path, ((const struct edit *)right)->path);
}

void edits_sort(struct edits edits) {
    qsort(edits.items, edits.count, sizeof *edits.items, by_path);
}

struct edits edits_combine(struct arena *arena, const GPtrArray *changes) {
    size_t most = 0, count = 0;
    for (guint i = 0; i < changes->len; i++)
        most += change_effect(changes->pdata[i]).count;
    struct edit *items = ARENA_NEW(arena, struct edit, most);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < changes->len; i++) {
        struct edits edits = change_effect(changes->pdata[i]);
        for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
            struct edit *combined = g_hash_table_lookup(known, edit->path);
            if (!combined) {
                combined = &items[count++];
                *combined = *edit;
                g_hash_table_insert(known, (void *)edit->path, combined);
            }
            combined->after = edit->after;
            combined->layer = i;
            combined->traits &= edit->traits;
        }
    }
    edits_sort((struct edits){items, count});
    return (struct edits){items, count};
}

const struct edit *edits_find(struct edits edits, const char *path) {
    return edits.count
               ? bsearch(&(struct edit){.path = path}, edits.items, edits.count, sizeof *edits.items, by_path)
               : NULL;
}

struct change *change_reverse(struct arena *arena, const struct change *change) {
    struct change *reverse = arena_copy(arena, change, sizeof *change);
    struct edits effect = change_effect(change);
    reverse->merged = reverse->edits =
        (struct edits){ARENA_NEW(arena, struct edit, effect.count), effect.count};
    for (size_t i = 0; i < effect.count; i++) {
        const struct edit *edit = &effect.items[i];
        reverse->edits.items[i] = (struct edit){edit->path, edit->after, edit->before, edit->traits, 0};
    }
    return reverse;
}

json_t *changes_encode(const GPtrArray *changes) {
    json_t *seqs = json_array();
    for (guint i = 0; i < changes->len; i++)
        json_array_append_new(seqs, json_integer(((const struct change *)changes->pdata[i])->seq));
    return seqs;
}

bool change_builds_on(const struct change *change, const struct change *other) {
    size_t low = 0, high = json_array_size(change->builds_on);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (json_integer_value(json_array_get(change->builds_on, middle)) < other->seq)
            low = middle + 1;
        else
            high = middle;
    }
    return json_integer_value(json_array_get(change->builds_on, low)) == other->seq;
}

bool changes_share_a_path(const struct change *a, const struct change *b) {
    for (size_t i = 0; i < a->edits.count; i++)
        if (edits_find(b->edits, a->edits.items[i].path))
            return true;
    return false;
}

bool edits_equal(struct edits a, struct edits b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (!g_str_equal(a.items[i].path, b.items[i].path) ||
            !version_equal(&a.items[i].after, &b.items[i].after))
            return false;
    return a.count == b.count;
}

int changes_compare(const void *left, const void *right) {
    gint64 a = (*(const struct change *const *)left)->seq, b = (*(const struct change *const *)right)->seq;
    return (a > b) - (a < b);
}

void changes_sort(GPtrArray *changes) {
    guint count = 0;
    g_ptr_array_sort(changes, changes_compare);
    for (guint i = 0; i < changes->len; i++)
        if (!count || changes->pdata[i] != changes->pdata[count - 1])
            changes->pdata[count++] = changes->pdata[i];
    g_ptr_array_set_size(changes, (int)count);
}

bool change_touches_sources(const struct change *change) {
    for (size_t i = 0; i < change->edits.count; i++)
        if (!(change->edits.items[i].traits & EDIT_IGNORED))
            return true;
    return false;
}

bool edits_have_gitlink_above(struct edits edits, const char *path) {
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct edit *edit = edits_find(edits, above);
        if (edit && edit_is_gitlink(edit))
            return true;
    }
    return false;
}

struct edits edits_copy(struct arena *arena, struct edits edits) {
    struct edits copy = {ARENA_NEW(arena, struct edit, edits.count), edits.count};
    for (size_t i = 0; i < edits.count; i++) {
        copy.items[i] = edits.items[i];
        copy.items[i].path = arena_string(arena, edits.items[i].path);
    }
    return copy;
}
