#include "spec/plan/declare.h"

#include <string.h>

struct group *declare_name(struct loader *loader, const struct part *part, const struct tree *key,
                           const char *name) {
    bool sound = *name && strlen(name) <= NODE_ID_LIMIT;
    for (const char *p = name; *p; p++)
        sound &= !g_ascii_iscntrl(*p) && *p != '[' && *p != ']';
    if (!sound)
        complain(loader, key,
                 "'%s' cannot be a node's id" HINT "use 1 to %d bytes on one line, with no square brackets",
                 name, NODE_ID_LIMIT);
    struct group *group = ARENA_NEW(loader->arena, struct group, 1);
    *group = (struct group){.id = *part->unit.prefix
                                      ? arena_take(loader->arena, g_strconcat(part->unit.prefix, name, NULL))
                                      : name,
                            .part = part,
                            .key = key};
    if (!g_hash_table_insert(loader->plan->layout->groups_by_id, (void *)group->id, group))
        complain(loader, key, "there is another node or include called '%s'" HINT "rename one", group->id);
    return group;
}

struct node *add_node(struct loader *loader, const struct group *group, const char *id, int cell) {
    const struct node node = {.id = id,
                              .at = group->key->at,
                              .unit = &group->part->unit,
                              .group = group,
                              .cell = cell,
                              .kind = group->sources ? NODE_MATRIX : NODE_COMMAND};
    if (!layout_add(loader->plan, &node) && group->matrix)
        complain(loader, group->matrix, "two cells are both called '%s'" HINT "use rows with an `id` each",
                 id);
    return &loader->plan->nodes[loader->plan->n_nodes - 1];
}

bool plan_fits(struct loader *loader, struct place at, gint64 more) {
    return layout_size(loader->plan) + more <= NODE_LIMIT ||
           diagnose(loader->diagnostics, at, "the plan passes the limit of %d nodes" HINT "split it",
                    NODE_LIMIT);
}
