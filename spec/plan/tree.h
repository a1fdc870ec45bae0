/* tree.h: a YAML document with the place of every value. Scalars keep their spelling; aliases and
 * merge keys are already resolved. A tree lives in its arena and never changes. */
#pragma once

#include "spec/plan/diagnostics.h"
#include "spec/text/arena.h"

enum { TREE_DEPTH_LIMIT = 100, TREE_ALIAS_LIMIT = 5 * 1000 * 1000 };

enum tree_kind { TREE_SCALAR, TREE_LIST, TREE_MAP };

struct tree {
    struct place at;
    union {
        const char *text;
        const struct tree **items; /* a map's are key, value, key, value…; its keys are unique scalars */
    };
    unsigned count; /* of a list's items or a map's pairs */
    enum tree_kind kind : 8;
    bool quoted;
};

/* NULL after a diagnostic. An empty document is a null scalar. */
const struct tree *tree_parse(struct arena *arena, const struct source *source,
                              struct diagnostics *diagnostics);

static inline const struct tree *tree_key(const struct tree *map, size_t i) {
    return map->items[2 * i];
}

static inline const struct tree *tree_value(const struct tree *map, size_t i) {
    return map->items[2 * i + 1];
}

/* NULL if `map` is NULL, is no map or lacks the key. */
const struct tree *tree_get(const struct tree *map, const char *key);
bool tree_is_null(const struct tree *tree);

/* A list's items, or a lone value as a list of one. */
static inline unsigned list_size(const struct tree *list) {
    return list->kind == TREE_LIST ? list->count : !tree_is_null(list);
}

static inline const struct tree *list_item(const struct tree *list, unsigned i) {
    return list->kind == TREE_LIST ? list->items[i] : list;
}

/* Unquoted numbers, true, false and null get their JSON types. With `keep_spelling`, one that would be
 * written back otherwise, such as 3.10, stays text. */
json_t *tree_to_json(const struct tree *tree, bool keep_spelling);

/* Trees for what no file holds. The JSON may have only maps, lists and strings. */
const struct tree *tree_of_text(struct arena *arena, const char *text, struct place at);
const struct tree *tree_of_json(struct arena *arena, const json_t *value, struct place at);
