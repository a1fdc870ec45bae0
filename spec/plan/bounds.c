/* What a plan may not do when its author is not the fleet's. */
#include "spec/plan/loader.h"

bool plan_may_reach(const struct plan *plan, const char *path) {
    g_autofree char *real = plan->bounds ? path_resolve(path, NULL) : NULL;
    return !real || g_str_equal(real, plan->bounds->project) || path_within(plan->bounds->project, real);
}

bool plan_is_bound_by(const struct plan *plan, const char *path) {
    return plan->bounds && g_strcmp0(path_within(plan->project, plan->bounds->fleet), path) == 0;
}

bool unit_is_bound(const struct plan *plan, const struct unit *unit) {
    return plan->bounds && !(unit && unit->of_fleet);
}

bool may_set(struct loader *loader, const struct tree *at, const char *key, const char *instead) {
    return !unit_is_bound(loader->plan, loader->scope.unit) ||
           complain(loader, at, "a client's plan cannot set `%s`" HINT "%s", key, instead);
}

bool may_reach(struct loader *loader, struct place at, const char *path) {
    return !unit_is_bound(loader->plan, loader->scope.unit) || plan_may_reach(loader->plan, path) ||
           diagnose(loader->diagnostics, at, OUT_OF_BOUNDS, path, loader->plan->bounds->project);
}

void load_binding_fleet(struct loader *loader) {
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
