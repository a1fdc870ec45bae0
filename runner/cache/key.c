#include "runner/cache/key.h"

#include "runner/cache/inputs.h"
#include "spec/plan/definition.h"

#include <string.h>

/* Changes whenever a key or an entry comes to mean something else. */
#define KEY_VERSION "fleetrun cache 2"

struct digest key_command_hash(const char *id, json_t *definition) {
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

void key_remember(struct cache *cache, const char *id, const struct key_parts *parts, const char *refusal) {
    struct digest name = name_of_last(id);
    g_autoptr(GString) note =
        g_string_append(g_string_new_len((const char *)parts, sizeof *parts), refusal ?: "");
    cache_put_copy(cache, &name, note->str, note->len);
}

char *key_explain_refusal(struct cache *cache, const char *id) {
    struct digest name = name_of_last(id);
    g_autoptr(GBytes) stored = cache_get(cache, &name);
    size_t size = 0, start = sizeof(struct key_parts);
    const char *note = stored ? g_bytes_get_data(stored, &size) : NULL;
    return size > start ? g_strdup_printf("its last result was not stored, because %.*s", (int)(size - start),
                                          note + start)
                        : NULL;
}

/* NULL if they are the same. */
static char *describe_change(struct cache *cache, const struct key_parts *last, const struct key_parts *parts,
                             GTree *inputs) {
    if (!g_str_equal(last->command.hex, parts->command.hex))
        return g_strdup("its definition changed");
    if (!g_str_equal(last->inputs.hex, parts->inputs.hex)) {
        g_autoptr(GTree) before = inputs_recall(cache, &last->inputs);
        g_autoptr(GPtrArray) paths = before ? inputs_compare(before, inputs) : NULL;
        return inputs_explain(before, inputs, paths && paths->len ? paths->pdata[0] : NULL);
    }
    if (!g_str_equal(last->programs.hex, parts->programs.hex))
        return g_strdup("a program that it runs changed");
    return g_str_equal(last->needs.hex, parts->needs.hex) ? NULL
                                                          : g_strdup("what its needs produced changed");
}

char *key_explain(struct cache *cache, const char *id, const struct key_parts *parts, GTree *inputs) {
    struct digest name = name_of_last(id);
    g_autoptr(GBytes) stored = cache_get(cache, &name);
    const struct key_parts *last = stored ? g_bytes_get_region(stored, sizeof *last, 0, 1) : NULL;
    if (!last)
        return g_strdup(cache_is_writable(cache) ? "it is not in the cache"
                                                 : "it is not in the cache, which cannot be written");
    g_autofree char *change = *last->command.hex ? describe_change(cache, last, parts, inputs) : NULL;
    g_autofree char *refusal = key_explain_refusal(cache, id);
    if (change && refusal)
        return g_strconcat(change, ", and ", refusal, NULL);
    return g_strdup(change ?: refusal ?: "its cached result can no longer be restored: it was too large for the cache's `max_size`, or was dropped or damaged since");
}
