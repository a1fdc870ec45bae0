#include "spec/plan/fragment.h"

#include "spec/plan/expansion.h"
#include "spec/plan/layout.h"
#include "spec/plan/load_graph.h"
#include "spec/plan/needs.h"

struct fragment {
    /* Lies over the base, with an arena of its own and a copy of each table that reading a node may add to.
     */
    struct plan plan;
    guint n_grown;             /* in the base, when this was built */
    const struct node *origin; /* the planner or stand-in */
    struct group *matrix;      /* a stand-in's group, as it is with its cells */
};

static GHashTable *add_entries(GHashTable *to, GHashTable *from) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, from);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);)
        g_hash_table_insert(to, key, value);
    return to;
}

static GHashTable *copy_table(GHashTable *table) {
    return add_entries(g_hash_table_new_similar(table), table);
}

/* `from` began as a copy of `to`. */
static void add_items(GPtrArray *to, const GPtrArray *from) {
    while (to->len < from->len)
        g_ptr_array_add(to, from->pdata[to->len]);
}

static struct fragment *fragment_new(const struct plan *base, const struct node *origin) {
    struct fragment *fragment = g_new(struct fragment, 1);
    *fragment = (struct fragment){.plan = *base, .n_grown = base->grown->len, .origin = origin};
    struct plan *plan = &fragment->plan;
    layout_begin(plan, base);
    plan->arena = arena_new();
    plan->sources = g_ptr_array_copy(base->sources, NULL, NULL);
    plan->fleet.agents = g_ptr_array_copy(base->fleet.agents, NULL, NULL);
    plan->guards = copy_table(base->guards);
    plan->followed = copy_table(base->followed);
    plan->schemas = copy_table(base->schemas);
    plan->secret_names = copy_table(base->secret_names);
    plan->globbed = json_copy(base->globbed);
    return fragment;
}

void fragment_free(struct fragment *fragment) {
    if (!fragment)
        return;
    struct plan *plan = &fragment->plan;
    g_ptr_array_unref(plan->sources);
    g_ptr_array_unref(plan->fleet.agents);
    g_hash_table_unref(plan->guards);
    g_hash_table_unref(plan->followed);
    g_hash_table_unref(plan->schemas);
    g_hash_table_unref(plan->secret_names);
    json_decref(plan->globbed);
    layout_end(plan);
    g_clear_pointer(&plan->arena, arena_free);
    g_free(fragment);
}

static void append_tables(struct plan *plan, const struct plan *added) {
    add_items(plan->sources, added->sources);
    add_items(plan->fleet.agents, added->fleet.agents);
    add_entries(plan->guards, added->guards);
    add_entries(plan->followed, added->followed);
    add_entries(plan->schemas, added->schemas);
    add_entries(plan->secret_names, added->secret_names);
    json_object_update(plan->globbed, added->globbed);
    plan->has_workspaces |= added->has_workspaces;
    plan->has_inputs |= added->has_inputs;
    plan->has_agents |= added->has_agents;
}

/* Groups are compared by address, so cells get the one that the plan has always had. */
static void append_matrix(struct plan *plan, struct fragment *fragment) {
    struct group *group = g_hash_table_lookup(plan->layout->groups_by_id, fragment->matrix->id);
    *group = *fragment->matrix;
    for (int i = 0; i < fragment->plan.n_nodes; i++)
        fragment->plan.nodes[i].group = group;
}

static void append_tasks(struct plan *plan, const struct layout *added) {
    struct expansion *expansion = added->planner->expansion;
    expansion->first_task = added->first;
    expansion->n_tasks = (int)added->groups->len;
    expansion->root->taken += expansion->n_tasks;
    add_entries(plan->layout->groups_by_id, added->groups_by_id);
}

static void append_nodes(struct plan *plan, const struct plan *added) {
    for (int i = 0; i < added->n_nodes; i++) {
        struct node node = added->nodes[i];
        if (node.owner)
            node.owner = &plan->nodes[added->layout->first + (node.owner - added->nodes)];
        layout_add(plan, &node);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, added->layout->relinked);
    for (void *index, *value; g_hash_table_iter_next(&each, &index, &value);) {
        const struct node *relinked = value;
        struct node *node = &plan->nodes[GPOINTER_TO_INT(index)];
        node->needs = relinked->needs;
        node->n_needs = relinked->n_needs;
        node->need_sets = relinked->need_sets;
    }
    plan->layout->edges = added->layout->edges;
    plan->order = added->order;
    narrow_awaiting(plan);
}

void plan_append(struct plan *plan, struct fragment *fragment) {
    struct plan *added = &fragment->plan;
    g_assert(added->layout->base == plan && fragment->n_grown == plan->grown->len);
    if (fragment->matrix)
        append_matrix(plan, fragment);
    else
        append_tasks(plan, added->layout);
    append_tables(plan, added);
    append_nodes(plan, added);
    g_ptr_array_add(plan->grown, (void *)fragment->origin);
    arena_adopt(plan->arena, g_steal_pointer(&added->arena), (GDestroyNotify)arena_free);
    fragment_free(fragment);
}

struct fragment *fragment_of_matrix(const struct scope *scope, struct diagnostics *diagnostics) {
    struct fragment *fragment = fragment_new(scope->plan, scope->node);
    struct plan *plan = &fragment->plan;
    struct loader loader = {.plan = plan, .arena = plan->arena, .diagnostics = diagnostics, .scope = *scope};
    loader.scope.plan = plan;
    loader.scope.resolver.lazy = false;
    struct group *group = fragment->matrix = arena_copy(plan->arena, scope->node->group, sizeof *group);
    g_hash_table_insert(plan->layout->groups_by_id, (void *)group->id, group);
    lay_out_cells(&loader, group);
    if (diagnostics_any(diagnostics))
        g_clear_pointer(&fragment, fragment_free);
    return fragment;
}

static char *describe_errors(struct diagnostics *diagnostics) {
    g_autofree char *rendered = diagnostics_render(diagnostics);
    GString *text = g_string_new(rendered);
    g_string_replace(text, "fleetrun: error: ", "", 0);
    g_string_replace(text, HINT, "; ", 0);
    return g_strchomp(g_string_free(text, false));
}

static json_t *parse_tasks(const struct expansion *expansion, const char *answer, char **why) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) graph = json_parse_printed(answer, &error);
    json_t *list = json_object_get(graph, "tasks");
    gint64 room = expansion->max_nodes - expansion->root->taken;
    if (!graph)
        *why = g_strdup_printf("the answer is not JSON: %s", error->message);
    else if (!json_array_size(list))
        *why = g_strdup("the answer must be an object with `tasks`, a list of at least one");
    else if ((gint64)json_array_size(list) > room)
        *why = g_strdup_printf("it has %zu tasks, and there is room for %ld", json_array_size(list), room);
    else
        return json_incref(list);
    return NULL;
}

struct fragment *fragment_of_tasks(const struct plan *plan, const struct node *planner, const char *answer,
                                   char **why) {
    g_autoptr(json_t) list = parse_tasks(planner->expansion, answer, why);
    if (!list)
        return NULL;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct fragment *fragment = fragment_new(plan, planner);
    struct loader loader = {
        .plan = &fragment->plan, .arena = fragment->plan.arena, .diagnostics = diagnostics};
    lay_out_tasks(&loader, planner, list);
    if (diagnostics_any(diagnostics)) {
        *why = describe_errors(diagnostics);
        g_clear_pointer(&fragment, fragment_free);
    }
    return fragment;
}
