#include "spec/plan/include.h"

#include "spec/plan/declare.h"
#include "spec/plan/defaults.h"
#include "spec/plan/load_source.h"
#include "spec/plan/params.h"
#include "spec/plan/values.h"

#include <string.h>

enum { INCLUDE_DEPTH_LIMIT = 16, INCLUDE_LIMIT = 1000 };

struct part *part_new(struct loader *loader, const struct part *parent, const char *prefix,
                      const char *folder) {
    struct part *part = ARENA_NEW(loader->arena, struct part, 1);
    part->unit =
        (struct unit){.prefix = prefix,
                      .folder = folder,
                      .dir = folder,
                      .params = arena_adopt(loader->arena, json_object(), json_release),
                      .choices = arena_adopt(loader->arena, g_hash_table_new(g_str_hash, g_str_equal),
                                             (GDestroyNotify)g_hash_table_unref)};
    part->unit.env = parent ? parent->unit.env : part->unit.env;
    part->parent = parent;
    g_ptr_array_add(loader->plan->parts, part);
    enter_unit(loader, &part->unit);
    return part;
}

static void declare_nodes(struct loader *loader, struct part *part, const struct tree *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        struct group *group = declare_name(loader, part, tree_key(nodes, i), tree_key(nodes, i)->text);
        group->map = tree_value(nodes, i);
        group->matrix = tree_get(group->map, "matrix") ?: default_matrix(part);
        g_ptr_array_add(loader->plan->layout->groups, group);
    }
}

static void read_dir(struct loader *loader, const struct tree *value, void *field) {
    struct unit *unit = field;
    const char *name = text_of(loader, value);
    if (!name)
        return;
    unit->dir = arena_take(loader->arena, path_resolve(name, unit->folder));
    if (may_reach(loader, value->at, unit->dir) && !g_file_test(unit->dir, G_FILE_TEST_IS_DIR))
        complain(loader, value, "there is no folder %s" HINT "`dir` is relative to the plan's folder",
                 unit->dir);
}

void load_unit(struct loader *loader, struct part *part, const struct tree *root) {
    if (tree_get(root, "env"))
        read_variables(loader, tree_get(root, "env"), &part->unit.env);
    if (tree_get(root, "dir"))
        read_dir(loader, tree_get(root, "dir"), &part->unit);
    /* Up here a name only marks a secret. Showing it to an agent takes the node's own list. */
    if (tree_get(root, "secrets"))
        read_secrets(loader, tree_get(root, "secrets"), &(struct strings){0});
}

static json_t *params_given(struct loader *loader, const struct tree *map) {
    json_t *given = json_object();
    for (size_t i = 0; map && expect_map(loader, map, "params") && i < map->count; i++)
        json_object_set_new(given, tree_key(map, i)->text,
                            json_string(text_of(loader, tree_value(map, i)) ?: "?"));
    return given;
}

static bool may_include(struct loader *loader, const struct part *parent, const struct tree *at,
                        const struct source *source) {
    int depth = 0;
    for (; parent; parent = parent->parent, depth++)
        if (parent->source == source)
            return complain(loader, at, "%s includes itself" HINT "remove one include from that cycle",
                            source->name);
    return (depth < INCLUDE_DEPTH_LIMIT && loader->plan->parts->len <= INCLUDE_LIMIT) ||
           complain(loader, at, "includes pass the limit of %d levels, or of %d in all" HINT "use a matrix",
                    INCLUDE_DEPTH_LIMIT, INCLUDE_LIMIT);
}

static void refuse_run_wide(struct loader *loader, const struct form *top_level, const struct tree *root) {
    static const char *const own[] = {"name",    "description", "params", "env",     "dir",
                                      "secrets", "defaults",    "nodes",  "include", NULL};
    for (size_t i = 0; i < root->count; i++) {
        const struct tree *key = tree_key(root, i);
        if (text_index(own, key->text) < 0 && form_find(top_level, key->text))
            complain(loader, key,
                     "`%s` holds for the whole run, so an included plan cannot set it" HINT
                     "move it to the plan that includes this one",
                     key->text);
        else if (text_index(own, key->text) < 0 && !g_str_has_prefix(key->text, "x-"))
            complain_unknown(loader, key, "key", key->text, own);
    }
}

/* `key` is its name, or NULL to name it after its file. */
static void include(struct loader *loader, const struct form *top_level, const struct part *parent,
                    const struct tree *key, const struct tree *entry) {
    enum { FILE_NAME, PARAMS, NEEDS };
    static const struct key keys[] = {
        {"file", read_nothing, 0, 0}, {"params", read_nothing, 0, 0}, {"needs", read_nothing, 0, 0}};
    const struct tree *values[MAX_KEYS] = {[FILE_NAME] = entry->kind == TREE_MAP ? NULL : entry};
    enter_unit(loader, &parent->unit);
    if (entry->kind == TREE_MAP &&
        form_collect(loader, &(struct form)FORM("an include", keys), entry, values) && !values[FILE_NAME])
        complain(loader, entry, "this include names no file" HINT "add `file: other.yaml`");
    const char *path = values[FILE_NAME] ? text_of(loader, values[FILE_NAME]) : NULL;
    const struct source *source =
        path ? load_source(loader, entry->at, parent->unit.folder, path, NULL) : NULL;
    const struct tree *root = source && may_include(loader, parent, entry, source)
                                  ? tree_parse(loader->arena, source, loader->diagnostics)
                                  : NULL;
    g_autofree char *file = g_path_get_basename(path ?: "?");
    const char *name = key ? key->text : arena_take(loader->arena, g_strndup(file, strcspn(file, ".")));
    struct group *group = declare_name(loader, parent, key ?: entry, name);
    group->is_include = true;
    if (!root || !expect_map(loader, root, "a plan"))
        return;
    g_autoptr(json_t) given = params_given(loader, values[PARAMS]);
    struct part *part = part_new(loader, parent, arena_take(loader->arena, g_strconcat(group->id, "/", NULL)),
                                 arena_take(loader->arena, g_path_get_dirname(source->path)));
    part->source = source;
    part->needs = values[NEEDS];
    refuse_run_wide(loader, top_level, root);
    load_params(loader, tree_get(root, "params"), given, entry->at);
    load_unit(loader, part, root);
    const GPtrArray *groups = loader->plan->layout->groups;
    guint first = groups->len;
    load_part(loader, top_level, part, root);
    group->count = (int)(groups->len - first);
    group->members =
        group->count ? arena_copy(loader->arena, &groups->pdata[first], (size_t)group->count * sizeof(void *))
                     : NULL;
}

void load_part(struct loader *loader, const struct form *top_level, struct part *part,
               const struct tree *root) {
    const struct tree *nodes = tree_get(root, "nodes"), *includes = tree_get(root, "include");
    bool has_includes =
        includes && includes->kind != TREE_SCALAR ? includes->count : includes && list_size(includes);
    load_defaults(loader, part, tree_get(root, "defaults"));
    if (nodes && nodes->kind == TREE_MAP && nodes->count)
        declare_nodes(loader, part, nodes);
    else if (!has_includes || (nodes && nodes->kind != TREE_MAP && !tree_is_null(nodes)))
        complain(loader, nodes ?: root,
                 "a plan needs `nodes`, a map from ids to nodes" HINT
                 "write, for example, `nodes: {test: {run: make test}}`");
    bool named = includes && includes->kind == TREE_MAP;
    for (unsigned i = 0; has_includes && i < (named ? includes->count : list_size(includes)); i++)
        include(loader, top_level, part, named ? tree_key(includes, i) : NULL,
                named ? tree_value(includes, i) : list_item(includes, i));
}
