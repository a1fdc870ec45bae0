#include "spec/plan/selection.h"

#include "spec/plan/layout.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>

static void add_group(const struct group *group, GArray *nodes) {
    for (int i = 0; i < group->count; i++) {
        if (group->is_include)
            add_group(group->members[i], nodes);
        else
            g_array_append_vals(nodes, &(int){group->first + i}, 1);
    }
}

/* The matrix that may turn out to have this cell once a need has computed it, or NULL. */
static struct group *future_home(const struct plan *plan, const char *cell) {
    g_autofree char *id = g_strndup(cell, strcspn(cell, "["));
    struct group *group = g_hash_table_lookup(plan->layout->groups_by_id, id);
    return group && group->sources && g_str_has_suffix(cell, "]") ? group : NULL;
}

static void complain_of_name(const struct plan *plan, const char *option, const char *name,
                             struct diagnostics *diagnostics) {
    struct spelling spelling = {.word = name};
    for (int i = 0; i < plan->n_nodes; i++)
        spelling_offer(&spelling, plan->nodes[i].id);
    g_autofree char *guess = spelling.best ? g_strdup_printf("did you mean '%s'?", spelling.best) : NULL;
    diagnose(diagnostics, (struct place){0}, "%s: there is no node '%s'" HINT "%s", option, name,
             future_home(plan, name) ? "its matrix is computed during the run; name all of it"
             : guess ?: "see fleetrun graph");
}

/* A cell that is yet to be computed marks only its matrix's needs. */
static void choose_future_cell(struct plan *plan, struct group *group, const char *name, bool *marks) {
    const struct node *awaiting = &plan->nodes[group->first];
    group->chosen = group->chosen ?: arena_adopt(plan->arena, json_object(), json_release);
    json_object_set_new(group->chosen, name, json_true());
    for (int i = 0; i < awaiting->n_needs; i++)
        marks[awaiting->needs[i]] = true;
}

/* The nodes whose `outputs` cover the path, which is from the plan's `dir`. */
static void add_producers(const struct plan *plan, const char *name, GArray *nodes) {
    g_autofree char *absolute = g_canonicalize_filename(name, plan->dir);
    const char *path = path_within(plan->project, absolute);
    for (int i = 0; path && i < plan->n_nodes; i++)
        if (globs_match(plan->nodes[i].outputs, path))
            g_array_append_val(nodes, i);
}

GArray *selection_named(const struct plan *plan, const char *name) {
    GArray *nodes = g_array_new(false, false, sizeof(int));
    const struct group *group =
        g_hash_table_lookup(plan->layout->groups_by_id, name) ?: future_home(plan, name);
    if (group)
        add_group(group, nodes);
    else if (plan_find(plan, name))
        g_array_append_vals(nodes, &(int){(int)(plan_find(plan, name) - plan->nodes)}, 1);
    else
        add_producers(plan, name, nodes);
    return nodes;
}

static bool *mark_named(struct plan *plan, const json_t *names, const char *option,
                        struct diagnostics *diagnostics) {
    bool *marks = g_new0(bool, (size_t)plan->n_nodes);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i)) ?: "";
        struct group *home = future_home(plan, name);
        g_autoptr(GArray) named = selection_named(plan, name);
        if (home && g_str_equal(option, "--only"))
            choose_future_cell(plan, home, name, marks);
        else if (home || !named->len)
            complain_of_name(plan, option, name, diagnostics);
        else
            for (guint j = 0; j < named->len; j++)
                marks[g_array_index(named, int, j)] = true;
    }
    return marks;
}

/* One that is wanted anyway keeps all its cells. */
static void mark_chosen_matrices(const struct plan *plan, bool *marks) {
    for (guint i = 0; i < plan->layout->groups->len; i++) {
        struct group *group = plan->layout->groups->pdata[i];
        if (group->chosen && marks[group->first])
            group->chosen = NULL;
        else if (group->chosen)
            marks[group->first] = true;
    }
}

void select_cells(struct plan *plan, const struct group *group, struct diagnostics *diagnostics) {
    const char *name;
    json_t *unused;
    json_object_foreach(group->chosen, name, unused) {
        if (!plan_find(plan, name))
            diagnose(diagnostics, (struct place){0},
                     "--only: the matrix has no cell '%s'" HINT
                     "name a value that its need printed, or a row's `id`",
                     name);
    }
    for (int i = 0; group->chosen && i < plan->n_nodes; i++)
        plan->nodes[i].left_out = !json_object_get(group->chosen, plan->nodes[i].id);
}

static bool reads(const struct node *node, const struct node *need) {
    GPtrArray *groups = node->kind == NODE_MATRIX ? node->group->sources : node->reads;
    return groups && g_ptr_array_find(groups, need->group, NULL);
}

/* What a chosen node reads cannot be left out. A command is simply run again; an agent would cost money. */
static void keep_what_is_read(struct plan *plan, struct diagnostics *diagnostics) {
    for (int i = plan->n_nodes; i-- > 0;) {
        const struct node *node = &plan->nodes[plan->order[i]];
        for (int j = 0; !node->left_out && j < node->n_needs; j++) {
            struct node *need = &plan->nodes[node->needs[j]];
            if (need->left_out && need->prompt && reads(node, need))
                diagnose(diagnostics, node->at,
                         "'%s' reads the agent node '%s', which --from leaves out" HINT
                         "start from that node, or use resume",
                         node->id, need->id);
            need->left_out &= !reads(node, need);
        }
    }
}

void select_nodes(struct plan *plan, const json_t *only, const json_t *from,
                  struct diagnostics *diagnostics) {
    if (!json_array_size(only) && !json_array_size(from))
        return;
    g_autofree bool *ends = mark_named(plan, only, "--only", diagnostics);
    g_autofree bool *starts = mark_named(plan, from, "--from", diagnostics);
    g_autofree bool *before = plan_ancestors_of(plan, ends), *after = plan_descendants(plan, starts);
    for (int i = 0; i < plan->n_nodes; i++) {
        before[i] |= ends[i];
        after[i] |= starts[i];
    }
    mark_chosen_matrices(plan, before);
    bool any = false;
    for (int i = 0; i < plan->n_nodes; i++) {
        plan->nodes[i].left_out =
            (json_array_size(only) && !before[i]) || (json_array_size(from) && !after[i]);
        any |= !plan->nodes[i].left_out;
    }
    if (!any && !diagnostics_any(diagnostics))
        diagnose(diagnostics, (struct place){0},
                 "no node lies between --from and --only" HINT "see fleetrun graph");
    keep_what_is_read(plan, diagnostics);
    for (struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++)
        node->left_out = node->owner ? node->owner->left_out : node->left_out;
}
