#include "runner/cache/key.h"

#include "runner/cache/inputs.h"
#include "spec/plan/definition.h"

#include <string.h>

/* Changes whenever a key or an entry comes to mean something else. */
#define KEY_VERSION "fleetrun memo 2"

struct digest key_recipe(const char *id, json_t *definition) {
    g_autoptr(GString) text = g_string_new(KEY_VERSION);
    json_put_text(text, NULL, id);
    const char *key;
    json_t *value;
    json_object_foreach(definition, key, value) {
        if (!definition_key_is_limit(key))
            json_put(text, key, value);
    }
    return digest_of(text->str, text->len);
}

struct digest key_of(const struct key_parts *parts) {
    return digest_of(parts, sizeof *parts);
}

struct digest key_of_creation(const char *id, const char *path, const struct digest *content) {
    g_autofree char *name = g_strconcat(KEY_VERSION " created ", content->hex, id, "\n", path, NULL);
    return digest_of(name, strlen(name));
}

static struct digest name_of_last(const char *id) {
    g_autofree char *name = g_strconcat(KEY_VERSION " last ", id, NULL);
    return digest_of(name, strlen(name));
}

void key_remember(struct cache *cache, const char *id, const struct key_parts *parts) {
    struct digest name = name_of_last(id);
    cache_put_copy(cache, &name, parts, sizeof *parts);
}

char *key_explain(struct cache *cache, const char *id, const struct key_parts *parts, GTree *inputs) {
    struct digest name = name_of_last(id);
    g_autoptr(GBytes) stored = cache_get(cache, &name);
    const struct key_parts *last = stored ? g_bytes_get_region(stored, sizeof *last, 0, 1) : NULL;
    if (!last)
        return g_strdup("it is not in the cache");
    if (!g_str_equal(last->recipe.hex, parts->recipe.hex))
        return g_strdup("its definition changed");
    if (!g_str_equal(last->inputs.hex, parts->inputs.hex)) {
        g_autoptr(GTree) before = inputs_recall(cache, &last->inputs);
        g_autoptr(GPtrArray) paths = before ? inputs_compare(before, inputs) : NULL;
        return inputs_explain(before, inputs, paths && paths->len ? paths->pdata[0] : NULL);
    }
    if (!g_str_equal(last->programs.hex, parts->programs.hex))
        return g_strdup("a program that it runs changed");
    return g_strdup(g_str_equal(last->needs.hex, parts->needs.hex)
                        ? "its cached result can no longer be restored"
                        : "what its needs produced changed");
}
