#include "spec/plan/form.h"

#include <string.h>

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

const struct key *form_find(const struct form *form, const char *name) {
    for (int i = 0; i < form->n_keys; i++)
        if (strcmp(form->keys[i].name, name) == 0)
            return &form->keys[i];
    return NULL;
}

bool form_collect(struct loader *loader, const struct form *form, const struct tree *map,
                  const struct tree *values[MAX_KEYS]) {
    if (!expect_map(loader, map, form->what))
        return false;
    for (size_t pair = 0; pair < map->count; pair++) {
        const struct tree *key = tree_key(map, pair);
        const struct key *known = form_find(form, key->text);
        if (known)
            values[known - form->keys] = tree_value(map, pair);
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

void read_nothing(G_GNUC_UNUSED struct loader *loader, G_GNUC_UNUSED const struct tree *value,
                  G_GNUC_UNUSED void *field) {
}
