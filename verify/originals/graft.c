#include "verify/originals/graft.h"

#include "spec/text/regex.h"

struct graft {
    const struct tree_syntax *syntax;
    const char *settings;
    GString *path;
};

bool graft_key(const json_t *before, json_t *after, const char *key) {
    json_t *old = json_object_get(before, key), *new = json_object_get(after, key);
    if (old == new || json_equal(old, new))
        return false;
    if (old)
        json_object_set_nocheck(after, key, old);
    else
        json_object_del(after, key);
    return true;
}

static bool graft_object(struct graft *graft, json_t *before, json_t *after);

static const char *name_of(const json_t *item) {
    return json_string_value(json_object_get(item, "name")) ?: "";
}

static bool graft_array(struct graft *graft, json_t *before, json_t *after) {
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(before); i++)
        g_hash_table_insert(named, (char *)name_of(json_array_get(before, i)), json_array_get(before, i));
    bool changed = false;
    for (size_t i = 0; i < json_array_size(after); i++) {
        json_t *item = json_array_get(after, i), *old = g_hash_table_lookup(named, name_of(item));
        if (json_is_object(item))
            changed |= graft_object(graft, old, item);
        g_hash_table_remove(named, name_of(item));
    }
    return changed;
}

static bool graft_member(struct graft *graft, json_t *before, json_t *after, const char *key) {
    if (regex_constant_matches(graft->settings, graft->path->str))
        return graft_key(before, after, key);
    json_t *old = json_object_get(before, key), *new = json_object_get(after, key);
    if (json_is_array(new))
        return graft_array(graft, old, new);
    if (json_is_object(new))
        return graft_object(graft, old, new);
    if (!json_is_object(old))
        return false;
    json_auto_t *revived = json_object();
    if (!graft_object(graft, old, revived))
        return false;
    for (const char *const *name = graft->syntax->identity; name && *name; name++)
        graft_key(old, revived, *name);
    json_object_set_nocheck(after, key, revived);
    return true;
}

static bool graft_object(struct graft *graft, json_t *before, json_t *after) {
    json_auto_t *members = json_copy(after);
    json_object_update(members, before);
    size_t length = graft->path->len;
    bool changed = false;
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        const char *key = json_object_iter_key(at);
        /* No setting's path has a long key, and a path is searched once for each key below it. */
        g_string_append_printf(graft->path, "/%.100s", key);
        changed |= graft_member(graft, before, after, key);
        g_string_truncate(graft->path, length);
    }
    return changed;
}

enum restoration graft_settings(const struct tree_syntax *syntax, const char *settings, const char *before,
                                const char *after, GString *out) {
    json_auto_t *old = syntax->read(before), *new = syntax->read(after);
    if (!old || !new)
        return RESTORATION_UNPARSED;
    g_autoptr(GString) path = g_string_new(NULL);
    if (!graft_object(&(struct graft){syntax, settings, path}, old, new))
        return RESTORATION_NEEDLESS;
    syntax->write(new, out);
    return RESTORATION_DONE;
}
