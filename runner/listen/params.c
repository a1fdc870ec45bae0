#include "runner/listen/params.h"

#include "spec/plan/tree.h"
#include "spec/text/text.h"

#include <string.h>

#define MEMBER_PREFIX "payload_"

static bool is_filled(const char *name) {
    static const char *const names[] = {"fact", "type", "author", "payload", PARAM_FACT_FILE, NULL};
    return text_index(names, name) >= 0 || g_str_has_prefix(name, MEMBER_PREFIX);
}

static json_t *stand_in(const struct tree *declared) {
    const struct tree *choices = tree_get(declared, "choices"), *type = tree_get(declared, "type");
    if (declared->kind == TREE_MAP ? tree_get(declared, "default") != NULL : !tree_is_null(declared))
        return json_null();
    if (choices && choices->kind == TREE_LIST && choices->count && choices->items[0]->kind == TREE_SCALAR)
        return json_string(choices->items[0]->text);
    return json_string(type && type->kind == TREE_SCALAR && g_str_equal(type->text, "boolean") ? "true"
                                                                                               : "1");
}

json_t *params_declared(const char *path) {
    g_autoptr(GBytes) bytes = text_read_file(path, NULL);
    bool whole;
    g_autofree char *text = bytes ? text_decode(bytes, &whole) : NULL;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    const struct source source = {.name = path, .path = path, .text = text, .bytes = bytes};
    const struct tree *map = tree_get(text ? tree_parse(arena, &source, diagnostics) : NULL, "params");
    json_t *declared = json_object();
    for (size_t i = 0; map && map->kind == TREE_MAP && i < map->count; i++)
        if (is_filled(tree_key(map, i)->text))
            json_object_set_new(declared, tree_key(map, i)->text, stand_in(tree_value(map, i)));
    return declared;
}

static const json_t *value_in(const json_t *fact, const char *name) {
    if (g_str_has_prefix(name, MEMBER_PREFIX))
        return json_object_get(json_object_get(fact, "payload"), name + strlen(MEMBER_PREFIX));
    return json_object_get(fact, g_str_equal(name, "fact") ? "id" : name);
}

void params_fill(json_t *params, json_t *declared, const json_t *fact) {
    const char *name;
    json_t *substitute;
    json_object_foreach(declared, name, substitute) {
        const json_t *value = fact ? value_in(fact, name) : substitute;
        if (!value || json_is_null(value) || json_object_get(params, name))
            continue;
        g_autoptr(GString) text = g_string_new(NULL);
        if (fact && g_str_equal(name, "payload"))
            json_put(text, NULL, value);
        else
            json_append_plain(text, value);
        json_object_set_new(params, name, json_string(text->str));
    }
}
