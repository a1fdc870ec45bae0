/* Reads the top level of a plan, for plan_load. */
#include "spec/plan/plan.h"

#include "spec/plan/form.h"
#include "spec/plan/include.h"
#include "spec/plan/load_fleet.h"
#include "spec/plan/load_graph.h"
#include "spec/plan/load_source.h"
#include "spec/plan/needs.h"
#include "spec/plan/params.h"
#include "spec/plan/secrets.h"
#include "spec/plan/selection.h"
#include "spec/plan/values.h"

#include <string.h>

#define DEFAULT_CACHE_SIZE ((gint64)5 * 1000 * 1000 * 1000)

static void read_land(struct loader *loader, const struct tree *value, void *field) {
    *(int *)field =
        choice_of(loader, value, "way to land", (const char *[]){"tree", "patch", "branches", NULL});
}

/* The checkout that holds the plan, unless `dir` leads out of it. */
static const char *find_project(struct plan *plan) {
    const char *own = arena_take(plan->arena, project_root(plan->folder));
    return g_str_equal(own, plan->dir) || path_within(own, plan->dir)
               ? own
               : arena_take(plan->arena, project_root(plan->dir));
}

static void read_cache(struct loader *loader, const struct tree *value, void *field) {
    static const struct key cache_keys[] = {
        {"dir", read_text, offsetof(struct cache_settings, dir), 0},
        {"max_size", read_size, offsetof(struct cache_settings, max_size), 0},
    };
    struct cache_settings *cache = field;
    form_read(loader, &(struct form)FORM("the cache", cache_keys), value, cache);
    if (cache->dir && may_set(loader, value, "cache.dir", "remove it, to use the usual cache"))
        cache->dir = arena_take(loader->arena, path_resolve_home(cache->dir, loader->plan->folder));
}

#define FIELD(name) offsetof(struct plan, name)
static const struct key keys[] = {
    {"name", read_text, FIELD(name), 0},
    {"description", read_text, FIELD(description), 0},
    {"concurrency", read_positive, FIELD(concurrency), 0},
    {"timeout", read_duration, FIELD(timeout), 0},
    {"land", read_land, FIELD(land), 0},
    {"recheck", read_flag, FIELD(recheck), 0},
    {"bisect", read_flag, FIELD(bisect), 0},
    {"budget", read_budget, FIELD(budget), 0},
    {"cache", read_cache, FIELD(cache), 0},
    /* These depend on the command line or on each other, so read_plan takes them in turn. */
    {"params", read_nothing, 0, 0},
    {"fleet", read_nothing, 0, 0},
    {"defaults", read_nothing, 0, 0},
    {"nodes", read_nothing, 0, 0},
    {"include", read_nothing, 0, 0},
    {"env", read_nothing, 0, 0},
    {"dir", read_nothing, 0, 0},
    {"secrets", read_nothing, 0, 0},
};
static const struct form form = FORM("a plan", keys);

static const struct tree *load_tree(struct loader *loader, struct place at, const char *folder,
                                    const char *name) {
    const struct source *source = name ? load_source(loader, at, folder, name, NULL) : NULL;
    return source ? tree_parse(loader->arena, source, loader->diagnostics) : NULL;
}

static void load_binding_fleet(struct loader *loader) {
    const struct plan_bounds *bounds = loader->plan->bounds;
    /* In a scope of its own, or the plan's params would fill in the fleet's values. */
    const struct unit unit = {.prefix = "",
                              .folder = loader->plan->project,
                              .dir = loader->plan->project,
                              .params = arena_adopt(loader->arena, json_object(), json_release),
                              .of_fleet = true};
    const struct unit *outer = loader->scope.unit;
    loader->scope.unit = arena_copy(loader->arena, &unit, sizeof unit);
    const struct source *source =
        load_source(loader, (struct place){0}, NULL, bounds->fleet, bounds->fleet_text);
    load_fleet(loader, source ? tree_parse(loader->arena, source, loader->diagnostics) : NULL);
    loader->scope.unit = outer;
}

static bool read_fleet(struct loader *loader, const struct tree *fleet, const char *replacement) {
    if (loader->plan->bounds) {
        load_binding_fleet(loader);
        return true;
    }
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
    struct part *part = part_new(loader, NULL, "", plan->folder);
    part->source = root->at.source;
    plan->params = part->unit.params;
    load_params(loader, tree_get(root, "params"), request->params, (struct place){0});
    load_unit(loader, part, root);
    plan->dir = part->unit.dir;
    plan->env = part->unit.env;
    if (!tree_is_null(root) && !form_read(loader, &form, root, plan))
        return;
    plan->project = find_project(plan);
    /* Without its fleet, every agent node would only repeat that error. */
    if (!read_fleet(loader, tree_get(root, "fleet"), request->fleet))
        return;
    plan->budget = budget_lower(plan->budget, plan->fleet.budget);
    load_part(loader, &form, part, root);
    lay_out_plan(loader);
    if (!diagnostics_any(loader->diagnostics))
        select_nodes(plan, request->only, request->from, loader->diagnostics);
    if (!request->to_inspect)
        narrow_awaiting(plan);
}

struct plan *plan_load(const struct plan_request *request, struct diagnostics *diagnostics) {
    struct arena *arena = arena_new();
    g_autoptr(Plan) plan = ARENA_NEW(arena, struct plan, 1);
    GDestroyNotify free_array = (GDestroyNotify)g_ptr_array_unref,
                   free_table = (GDestroyNotify)g_hash_table_unref;
    plan->arena = arena;
    plan->to_inspect = request->to_inspect;
    plan->elsewhere = request->elsewhere;
    plan->bounds = request->bounds;
    plan->globbed = arena_adopt(arena, json_object(), json_release);
    plan->sources = arena_adopt(arena, g_ptr_array_new(), free_array);
    layout_begin(plan, NULL);
    plan->parts = arena_adopt(arena, g_ptr_array_new(), free_array);
    plan->grown = arena_adopt(arena, g_ptr_array_new(), free_array);
    plan->cache.max_size = DEFAULT_CACHE_SIZE;
    plan->schemas = arena_adopt(arena, g_hash_table_new(NULL, NULL), free_table);
    plan->secret_names = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->followed = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->branches = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->guards = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table);
    plan->recheck = plan->bisect = true;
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
