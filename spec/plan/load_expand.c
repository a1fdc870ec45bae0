#include "spec/plan/load_expand.h"

#include "spec/plan/expansion.h"
#include "spec/plan/load_role.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/values.h"

#include <string.h>

static void read_max_nodes(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, TASK_LIMIT, field);
}

static void read_max_depth(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, DEPTH_LIMIT, field);
}

/* The rest of its keys are a node's. */
static const struct key keys[] = {
    {"max_nodes", read_max_nodes, offsetof(struct expansion, max_nodes), 0},
    {"max_depth", read_max_depth, offsetof(struct expansion, max_depth), 0},
    {"writes", read_globs, offsetof(struct expansion, writes), 0},
    {"role", read_role, offsetof(struct expansion, role), 0},
};

void read_expand(struct loader *loader, const struct tree *value, void *field) {
    static const char *everything[] = {"**"};
    if (!expect_map(loader, value, "`expand`"))
        return;
    struct expansion *expansion = *(struct expansion **)field = ARENA_NEW(loader->arena, struct expansion, 1);
    struct tree *rest = arena_copy(loader->arena, value, sizeof *value);
    *expansion = (struct expansion){.defaults = rest,
                                    .writes = {everything, 1},
                                    .chooses_agents = !tree_get(value, "agent") && !tree_get(value, "tags") &&
                                                      !tree_get(value, "category"),
                                    .max_nodes = DEFAULT_MAX_NODES,
                                    .max_depth = DEFAULT_MAX_DEPTH,
                                    .depth = 1,
                                    .root = expansion};
    rest->items = ARENA_NEW(loader->arena, const struct tree *, 2 * (size_t)value->count);
    rest->count = 0;
    for (size_t pair = 0; pair < value->count; pair++) {
        const struct key *key = form_find(&(struct form)FORM("`expand`", keys), tree_key(value, pair)->text);
        if (key)
            key->read(loader, tree_value(value, pair), (char *)expansion + key->offset);
        else
            memcpy(&rest->items[2 * (size_t)rest->count++], &value->items[2 * pair], 2 * sizeof(void *));
    }
    expansion->named = expansion->writes;
}
