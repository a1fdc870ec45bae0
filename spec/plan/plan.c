/* Reads the top level of a plan. */
#include "spec/plan/loader.h"

#include "spec/plan/secrets.h"

#include <string.h>

const char *const workspace_names[] = {"auto", "overlay", "copy", NULL};
const char *const baseline_names[] = {"none", "skip", "must_fail", NULL};

static void read_dir(struct loader *loader, const struct tree *value, void *field) {
    const char *name = text_of(loader, value);
    if (!name)
        return;
    const char *dir = arena_take(loader->arena, path_resolve(name, loader->plan->folder));
    *(const char **)field = dir;
    if (!g_file_test(dir, G_FILE_TEST_IS_DIR))
        complain(loader, value, "there is no folder %s" HINT "`dir` is relative to the plan's folder", dir);
}

/* Up here a name only marks a secret. Showing it to an agent takes the node's own list. */
static void read_plan_secrets(struct loader *loader, const struct tree *value, G_GNUC_UNUSED void *field) {
    read_secrets(loader, value, &(struct strings){0});
}

static void read_land(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field = choice_of(loader, value, "way to land", (const char *[]){"tree", "patch", NULL});
}

/* The checkout that holds the plan, unless `dir` leads out of it. */
static const char *find_project(struct plan *plan) {
    const char *own = arena_take(plan->arena, project_root(plan->folder));
    return g_str_equal(own, plan->dir) || path_within(own, plan->dir)
               ? own
               : arena_take(plan->arena, project_root(plan->dir));
}

#define FIELD(name) offsetof(struct plan, name)
static const struct key keys[] = {
    {"env", read_variables, FIELD(env), 0},
    {"name", read_text, FIELD(name), 0},
    {"description", read_text, FIELD(description), 0},
    {"dir", read_dir, FIELD(dir), 0},
    {"concurrency", read_positive, FIELD(concurrency), 0},
    {"timeout", read_duration, FIELD(timeout), 0},
    {"land", read_land, FIELD(land), 0},
    {"recheck", read_flag, FIELD(recheck), 0},
    {"secrets", read_plan_secrets, 0, 0},
    /* These depend on the command line or on each other, so read_plan takes them in turn. */
    {"params", read_nothing, 0, 0},
    {"fleet", read_nothing, 0, 0},
    {"defaults", read_nothing, 0, 0},
    {"nodes", read_nothing, 0, 0},
    {.name = "include"},
    {"budget", read_budget, FIELD(budget), 0},
    {.name = "cache"},
};
static const struct form form = FORM("a plan", keys);

static void read_param(struct loader *loader, const struct tree *key, const struct tree *fallback,
                       const json_t *given) {
    const char *value = json_text(given, key->text);
    if (fallback->kind != TREE_SCALAR)
        complain(loader, fallback,
                 "a param's default must be text" HINT "write `%s: VALUE`, or `%s:` to require it", key->text,
                 key->text);
    else if (!value && tree_is_null(fallback))
        complain(loader, key, "param '%s' has no value" HINT "pass -p %s=VALUE, or give it a default",
                 key->text, key->text);
    else if (!value)
        value = text_of(loader, fallback);
    json_object_set_new(loader->plan->params, key->text, json_string(value ?: "?"));
}

static void read_params(struct loader *loader, const struct tree *declared, json_t *given) {
    if (declared && !tree_is_null(declared) && expect_map(loader, declared, "params"))
        for (size_t i = 0; i < declared->count; i++)
            read_param(loader, tree_key(declared, i), tree_value(declared, i), given);
    const char *name;
    json_t *unused;
    json_object_foreach(given, name, unused) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) value = NULL;
        struct resolver *resolver = &loader->scope.resolver;
        if (!resolver->resolve(resolver, (const char *[]){"params", name, NULL}, &value, &error))
            diagnose(loader->diagnostics, (struct place){0}, "-p: %s", error->message);
    }
}

static const struct tree *load_tree(struct loader *loader, struct place at, const char *folder,
                                    const char *name) {
    const struct source *source = name ? load_source(loader, at, folder, name, NULL) : NULL;
    return source ? tree_parse(loader->arena, source, loader->diagnostics) : NULL;
}

static bool read_fleet(struct loader *loader, const struct tree *fleet, const char *replacement) {
    if (!fleet && !replacement) {
        load_fleet(loader, NULL);
        return true;
    }
    if (replacement)
        fleet = load_tree(loader, (struct place){0}, NULL, replacement);
    else if (fleet->kind == TREE_SCALAR)
        fleet = load_tree(loader, fleet->at, loader->plan->folder, text_of(loader, fleet));
    if (fleet)
        load_fleet(loader, fleet);
    return fleet;
}

static void read_plan(struct loader *loader, const struct tree *root, const struct plan_request *request) {
    struct plan *plan = loader->plan;
    const char *path = root->at.source->path;
    bool piped =
        path_within("/dev/fd", path) || path_within("/proc", path) || g_str_equal(path, "/dev/stdin");
    plan->dir = plan->folder =
        arena_take(loader->arena, piped ? path_resolve(".", NULL) : g_path_get_dirname(path));
    plan->name = arena_take(loader->arena, g_path_get_basename(root->at.source->name));
    read_params(loader, tree_get(root, "params"), request->params);
    if (!tree_is_null(root) && !form_read(loader, &form, root, plan))
        return;
    plan->project = find_project(plan);
    /* Without its fleet, every agent node would only repeat that error. */
    if (!read_fleet(loader, tree_get(root, "fleet"), request->fleet))
        return;
    const struct tree *nodes = tree_get(root, "nodes");
    if (!nodes || nodes->kind != TREE_MAP || !nodes->count) {
        complain(loader, nodes ?: root,
                 "a plan needs `nodes`, a map from ids to nodes" HINT
                 "write, for example, `nodes: {test: {run: make test}}`");
        return;
    }
    load_nodes(loader, nodes, tree_get(root, "defaults"));
    order_nodes(loader, nodes);
    if (plan->has_views && !diagnostics_any(loader->diagnostics))
        find_guards(loader);
}

struct plan *plan_load(const struct plan_request *request, struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    g_autoptr(Plan) plan = ARENA_NEW(arena, struct plan, 1);
    GDestroyNotify free_array = (GDestroyNotify)g_ptr_array_unref,
                   free_table = (GDestroyNotify)g_hash_table_unref;
    plan->arena = arena;
    plan->sources = arena_adopt(arena, g_ptr_array_new(), free_array);
    plan->params = arena_adopt(arena, json_object(), json_release);
    plan->by_id = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->secret_names = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->guards = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->recheck = true;
    plan->fleet.agents = arena_adopt(arena, g_ptr_array_new(), free_array);
    plan->fleet.routes = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->fleet.roles = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);

    struct loader loader = {
        .plan = plan, .arena = arena, .diagnostics = diagnostics, .scope = scope_of(plan, NULL)};
    const struct source *source = load_source(&loader, (struct place){0}, NULL, request->path, request->text);
    const struct tree *root = source ? tree_parse(arena, source, diagnostics) : NULL;
    if (root)
        read_plan(&loader, root, request);
    if (!diagnostics_any(diagnostics))
        return g_steal_pointer(&plan);
    g_autoptr(Mask) secrets = secrets_mask(plan);
    diagnostics_mask(diagnostics, secrets);
    return NULL;
}

void plan_free(struct plan *plan) {
    arena_free(plan->arena);
}

const struct node *plan_find(const struct plan *plan, const char *id) {
    return g_hash_table_lookup(plan->by_id, id);
}

bool check_looks_at_files(const struct check *check) {
    return check->kind == CHECK_RUN || check->kind == CHECK_FILE;
}

bool checks_look_at_files(struct checks checks) {
    for (int i = 0; i < checks.count; i++)
        if (check_looks_at_files(&checks.items[i]))
            return true;
    return false;
}

static bool any_overlap(struct globs a, struct globs b) {
    for (int i = 0; i < a.count; i++)
        for (int j = 0; j < b.count; j++)
            if (glob_may_overlap(a.items[i], b.items[j]))
                return true;
    return false;
}

bool nodes_take_turns(const struct node *a, const struct node *b) {
    return a->isolated && b->isolated &&
           (any_overlap(a->writes, b->writes) || any_overlap(a->writes, b->outputs) ||
            any_overlap(a->outputs, b->writes) || any_overlap(a->outputs, b->outputs));
}
