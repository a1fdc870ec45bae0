#include "spec/plan/loader.h"

#include <string.h>

void complain_unknown(struct loader *loader, const struct tree *at, const char *what, const char *word,
                      const char *const *known) {
    struct spelling spelling = {.word = word};
    for (const char *const *candidate = known; *candidate; candidate++)
        spelling_offer(&spelling, *candidate);
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    if (spelling.best)
        complain(loader, at, "unknown %s '%s'" HINT "did you mean '%s'?", what, word, spelling.best);
    else
        complain(loader, at, "unknown %s '%s'" HINT "use one of: %s", what, word, all);
}

void enter_unit(struct loader *loader, const struct unit *unit) {
    loader->scope = (struct scope){.resolver = loader->scope.resolver, .plan = loader->plan, .unit = unit};
}

bool expect_map(struct loader *loader, const struct tree *value, const char *what) {
    return value->kind == TREE_MAP ||
           complain(loader, value, "%s must be a map" HINT "write it as indented `key: value` lines", what);
}

static void refuse_key(struct loader *loader, const struct form *form, const struct tree *key) {
    const char *known[MAX_KEYS + 1] = {0};
    for (int i = 0; i < form->n_keys; i++)
        known[i] = form->keys[i].name;
    complain_unknown(loader, key, "key", key->text, known);
}

bool form_collect(struct loader *loader, const struct form *form, const struct tree *map,
                  const struct tree *values[MAX_KEYS]) {
    if (!expect_map(loader, map, form->what))
        return false;
    for (size_t pair = 0; pair < map->count; pair++) {
        const struct tree *key = tree_key(map, pair);
        int i = 0;
        while (i < form->n_keys && strcmp(form->keys[i].name, key->text) != 0)
            i++;
        if (i < form->n_keys)
            values[i] = tree_value(map, pair);
        else if (!g_str_has_prefix(key->text, "x-"))
            refuse_key(loader, form, key);
    }
    return true;
}

void form_apply(struct loader *loader, const struct form *form, const struct tree *const *values,
                void *target) {
    for (int i = 0; i < form->n_keys; i++)
        if (values[i])
            form->keys[i].read(loader, values[i], (char *)target + form->keys[i].offset);
}

bool form_read(struct loader *loader, const struct form *form, const struct tree *map, void *target) {
    const struct tree *values[MAX_KEYS] = {0};
    if (!form_collect(loader, form, map, values))
        return false;
    form_apply(loader, form, values, target);
    return true;
}

const struct source *load_source(struct loader *loader, struct place at, const char *folder, const char *name,
                                 const char *text) {
    g_autofree char *path = path_resolve_folder(name, folder);
    GPtrArray *sources = loader->plan->sources;
    for (guint i = 0; i < sources->len; i++)
        if (strcmp(((const struct source *)sources->pdata[i])->path, path) == 0)
            return sources->pdata[i];
    if (!may_reach(loader, at, path))
        return NULL;
    g_autofree char *here = path_resolve(".", NULL);
    const struct plan_elsewhere *elsewhere = &loader->plan->elsewhere;
    text = json_string_value(json_array_get(elsewhere->texts, sources->len)) ?: text;
    g_autofree char *located =
        elsewhere->locate && !text ? elsewhere->locate(elsewhere->data, path, sources->len) : NULL;
    const char *shown = path_within(here, located ?: path) ?: located ?: path;
    g_autoptr(GError) error = NULL;
    GBytes *bytes =
        arena_adopt(loader->arena, text ? g_bytes_new(text, strlen(text)) : text_read_file(shown, &error),
                    (GDestroyNotify)g_bytes_unref);
    if (error) {
        diagnose(loader->diagnostics, at, "%s" HINT "%s", error->message,
                 folder ? "paths are relative to the plan's folder, or to `dir`"
                        : "check the path, or see fleetrun --help");
        return NULL;
    }
    bool whole;
    struct source *source = ARENA_NEW(loader->arena, struct source, 1);
    *source = (struct source){arena_take(loader->arena, g_utf8_make_valid(shown, -1)),
                              arena_string(loader->arena, path),
                              arena_adopt(loader->arena, text_decode(bytes, &whole), g_free),
                              text && g_str_has_suffix(path, ")"), bytes};
    if (!whole) {
        diagnose(loader->diagnostics, place_at(source, strlen(source->text)),
                 "the next byte is not UTF-8 text" HINT "save the file as UTF-8");
        return NULL;
    }
    g_ptr_array_add(sources, source);
    return source;
}
