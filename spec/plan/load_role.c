#include "spec/plan/load_role.h"

#include "spec/plan/load_checks.h"
#include "spec/plan/load_network.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/values.h"

/* A fleet's role is read when first needed, so that it may extend one defined after it. */
struct declared_role {
    struct role role; /* first, so that all others may take the fleet's table for one of roles */
    const struct tree *tree;
    enum { UNREAD, BEING_READ, READ } state;
};

enum { EXTENDS_LIMIT = 100 };

static struct role *define_role(struct loader *loader, const struct tree *map, const char *name);

static void complain_of_name(struct loader *loader, const struct tree *at, const char *name) {
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(0, NULL, true);
    g_autofree void **declared = g_hash_table_get_keys_as_array(loader->plan->fleet.roles, NULL);
    for (void **each = declared; *each; each++)
        g_ptr_array_add(known, *each);
    for (const struct role *role = built_in_roles; role->name; role++)
        g_ptr_array_add(known, (void *)role->name);
    complain_unknown(loader, at, "role", name, (const char *const *)known->pdata);
}

static const struct role *find_role(struct loader *loader, const struct tree *at, const char *name) {
    struct declared_role *declared = g_hash_table_lookup(loader->plan->fleet.roles, name);
    if (declared && declared->state == UNREAD && loader->role_depth < EXTENDS_LIMIT) {
        declared->state = BEING_READ;
        loader->role_depth++;
        declared->role = *define_role(loader, declared->tree, name);
        declared->state = READ;
        loader->role_depth--;
    }
    if (declared && declared->state == READ)
        return &declared->role;
    /* A fleet's role may take the name of the built-in one that it extends. */
    for (const struct role *role = built_in_roles; role->name; role++)
        if (g_str_equal(role->name, name))
            return role;
    if (declared)
        complain(loader, at,
                 "role '%s' extends itself, or more than %d others" HINT "extend a built-in role, or none",
                 name, EXTENDS_LIMIT);
    else
        complain_of_name(loader, at, name);
    return NULL;
}

static void read_extends(struct loader *loader, const struct tree *value, void *field) {
    const char *name = text_of(loader, value);
    const struct role *base = name ? find_role(loader, value, name) : NULL;
    struct role *role = field;
    if (base)
        *role = *base;
    role->base = base;
}

static void read_instructions(struct loader *loader, const struct tree *value, void *field) {
    const char **instructions = field;
    const char *added = text_of(loader, value);
    if (added)
        *instructions = *instructions
                            ? arena_take(loader->arena, g_strconcat(*instructions, "\n\n", added, NULL))
                            : added;
}

#define ONLY_NARROWS HINT "`extends` may only narrow; extend a wider role, or none"

static void read_tools(struct loader *loader, const struct tree *value, void *field) {
    unsigned *tools = field, listed = 0;
    for (unsigned i = 0; i < list_size(value); i++) {
        int index = choice_of(loader, list_item(value, i), "tool", tool_names);
        if (index >= 0 && !(*tools & 1U << index))
            complain(loader, list_item(value, i), "the extended role lacks the tool '%s'" ONLY_NARROWS,
                     tool_names[index]);
        listed |= index < 0 ? 0 : 1U << index;
    }
    *tools = listed;
}

static void read_limit(struct loader *loader, const struct tree *value, void *field) {
    gint64 *limit = field, inherited = *limit;
    read_positive(loader, value, limit);
    if (inherited && *limit > inherited)
        complain(loader, value, "%ld is above the extended role's limit of %ld" ONLY_NARROWS, *limit,
                 inherited);
}

static void read_repeats(struct loader *loader, const struct tree *value, void *field) {
    if (number_of(loader, value, 2, G_MAXINT64, &(gint64){0}))
        read_limit(loader, value, field);
}

static void read_writes(struct loader *loader, const struct tree *value, void *field) {
    struct globs *writes = field, inherited = *writes;
    *writes = read_globs_within(loader, value, inherited);
    for (int i = 0; inherited.items && i < writes->count; i++) {
        if (globs_lists(*writes, i) && !globs_cover(inherited, writes->items[i]))
            complain(loader, value, "'%s' reaches beyond the extended role's `writes`" ONLY_NARROWS,
                     writes->items[i]);
    }
}

static void read_narrower_network(struct loader *loader, const struct tree *value, void *field) {
    struct network *network = field, inherited = *network;
    read_network(loader, value, network);
    if (!network_covers(inherited, *network))
        complain(loader, value, "this reaches beyond the extended role's `network`" ONLY_NARROWS);
}

#define FIELD(name) offsetof(struct role, name)
static const struct key keys[] = {
    {"extends", read_extends, 0, 0},
    {"instructions", read_instructions, FIELD(instructions), 0},
    {"tools", read_tools, FIELD(tools), 0},
    {"max_tool_calls", read_limit, FIELD(max_tool_calls), 0},
    {"max_tokens", read_limit, FIELD(max_tokens), 0},
    {"max_repeats", read_repeats, FIELD(max_repeats), 0},
    {"writes", read_writes, FIELD(writes), 0},
    {"network", read_narrower_network, FIELD(network), 0},
    {"output", read_schema, FIELD(output), 0},
    {"effort", read_effort, FIELD(effort), 0},
};
static const struct form form = FORM("a role", keys);

static struct role *define_role(struct loader *loader, const struct tree *map, const char *name) {
    struct role *role = ARENA_NEW(loader->arena, struct role, 1);
    role->tools = TOOLS_ALL;
    form_read(loader, &form, map, role);
    role->name = name ?: role->name;
    role->max_repeats = role->max_repeats ?: DEFAULT_MAX_REPEATS;
    return role;
}

void read_roles(struct loader *loader, const struct tree *value, G_GNUC_UNUSED void *field) {
    if (tree_is_null(value) || !expect_map(loader, value, "roles"))
        return;
    struct declared_role *declared = ARENA_NEW(loader->arena, struct declared_role, value->count);
    for (size_t i = 0; i < value->count; i++) {
        declared[i].tree = tree_value(value, i);
        g_hash_table_insert(loader->plan->fleet.roles, (void *)tree_key(value, i)->text, &declared[i]);
    }
    for (size_t i = 0; i < value->count; i++)
        find_role(loader, tree_key(value, i), tree_key(value, i)->text);
}

void read_role(struct loader *loader, const struct tree *value, void *field) {
    const struct role **role = field;
    const char *name = value->kind == TREE_MAP ? NULL : text_of(loader, value);
    if (value->kind == TREE_MAP)
        *role = define_role(loader, value, NULL);
    else if (name)
        *role = find_role(loader, value, name) ?: *role;
}
