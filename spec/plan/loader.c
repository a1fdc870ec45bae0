#include "spec/plan/loader.h"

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

char *static_dir(struct loader *loader) {
    const struct node *node = loader->scope.node;
    loader->scope.resolver.deferred = false;
    g_autofree char *name = node && node->dir ? scope_text(&loader->scope, node->dir, NULL) : NULL;
    const char *base = loader->scope.unit->dir;
    return name && !loader->scope.resolver.deferred ? path_resolve(name, base) : g_strdup(base);
}

bool may_set(struct loader *loader, const struct tree *at, const char *key, const char *instead) {
    return !unit_is_bound(loader->plan, loader->scope.unit) ||
           complain(loader, at, "a client's plan cannot set `%s`" HINT "%s", key, instead);
}

bool may_reach(struct loader *loader, struct place at, const char *path) {
    return !unit_is_bound(loader->plan, loader->scope.unit) || plan_may_reach(loader->plan, path) ||
           diagnose(loader->diagnostics, at, OUT_OF_BOUNDS, path, loader->plan->bounds->project);
}
