#include "spec/plan/plan.h"

#include "spec/plan/layout.h"
#include "spec/text/path.h"

#include <string.h>

const char *const backend_names[] = {"auto", "overlay", "copy", NULL};
const char *const tests_names[] = {"fixed", "editable", NULL};
const char *const baseline_names[] = {"none", "skip", "must_fail", NULL};

void plan_free(struct plan *plan) {
    layout_end(plan);
    arena_free(plan->arena);
}

const struct node *plan_find(const struct plan *plan, const char *id) {
    int index = layout_index(plan, id);
    return index < 0 ? NULL : layout_node(plan, index);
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

int node_find_approval(const struct node *node) {
    int index = node->verify.count - 1;
    while (index >= 0 && node->verify.items[index].kind != CHECK_APPROVAL)
        index--;
    return index;
}

bool node_is_editing_command(const struct node *node) {
    return !node->prompt && node->isolated && !node->trials && node->writes.count + node->outputs.count;
}

bool nodes_take_turns(const struct node *a, const struct node *b) {
    return (node_is_editing_command(a) || node_is_editing_command(b)) && a->isolated && b->isolated &&
           !a->trials && !b->trials &&
           (globs_may_overlap(a->writes, b->writes) || globs_may_overlap(a->writes, b->outputs) ||
            globs_may_overlap(a->outputs, b->writes) || globs_may_overlap(a->outputs, b->outputs));
}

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

const struct node *plan_reviewer(const struct plan *plan, const struct node *node, int check) {
    int index = node->first_reviewer;
    for (int i = 0; i < check; i++)
        index += node->verify.items[i].kind == CHECK_REVIEW;
    return &plan->nodes[index];
}

GPtrArray *plan_roles(const struct plan *plan) {
    GPtrArray *roles = g_ptr_array_new();
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(plan->fleet.roles), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        g_ptr_array_add(roles, g_hash_table_lookup(plan->fleet.roles, name->data));
    for (const struct role *role = built_in_roles; role->name; role++)
        if (!g_hash_table_contains(plan->fleet.roles, role->name))
            g_ptr_array_add(roles, (void *)role);
    return roles;
}

const struct node *node_skipped_by(const struct plan *plan, const struct node *node,
                                   bool (*is_skipped)(const void *data, const struct node *need),
                                   const void *data) {
    for (int i = 0; !node->need_sets && i < node->n_needs; i++)
        if (is_skipped(data, &plan->nodes[node->needs[i]]))
            return &plan->nodes[node->needs[i]];
    for (guint i = 0; node->need_sets && i < node->need_sets->len; i++) {
        const GArray *set = node->need_sets->pdata[i];
        int skipped = -1;
        bool ran = false;
        for (guint j = 0; j < set->len && !ran; j++) {
            const struct node *need = &plan->nodes[g_array_index(set, int, j)];
            if (is_skipped(data, need))
                skipped = g_array_index(set, int, j);
            else /* one that tidies up under always() shows nothing of the rest */
                ran = !need->minds_failure || need->kind == NODE_TALLY;
        }
        if (skipped >= 0 && !ran)
            return &plan->nodes[skipped];
    }
    return NULL;
}

bool node_is_laid_out(const struct node *node) {
    return !node->group->sources;
}

bool node_has_cells(const struct plan *plan, const struct node *node) {
    return &plan->nodes[node->group->first] != node;
}

bool check_is_lasting(const struct check *check) {
    return check_looks_at_files(check) && !check->exit && !check->is_transient;
}
