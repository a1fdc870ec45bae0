/* Building a fragment leaves the plan alone, and appending it keeps the plan's nodes where they are. */
#include "tests/unit/unit.h"

#include "spec/plan/expansion.h"
#include "spec/plan/fragment.h"

static const char text[] =
    "nodes:\n"
    "  list: {run: ls}\n"
    "  plan: {needs: list, agent: claude, prompt: Split it., expand: {verify: [{review: Tidy.}]}}\n"
    "  cells:\n"
    "    needs: list\n"
    "    matrix: {who: '${{ needs.list.json }}'}\n"
    "    agent: ${{ matrix.who }}\n"
    "    prompt: Do it.\n"
    "    verify: [{run: './check-${{ matrix.who }}'}]\n"
    "  last: {needs: [plan, cells], run: make}\n";
enum { LIST, PLANNER, STAND_IN, LAST, LOADED };

static const char two_tasks[] =
    "{\"tasks\": [{\"id\": \"a\", \"goal\": \"A\"}, {\"id\": \"b\", \"goal\": \"B\", \"needs\": [\"a\"]}]}";

static struct plan *load(void) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct plan *plan =
        plan_load(&(struct plan_request){.path = "/nonexistent/plan.yaml", .text = text}, diagnostics);
    EXPECT(plan, "%s", diagnostics_render(diagnostics));
    return plan;
}

static struct need_result read_list(void *output, G_GNUC_UNUSED const char *id) {
    return (struct need_result){.status = "passed", .output = g_strdup(output)};
}

static struct fragment *cells_of(const struct plan *plan, const char *output) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct scope scope = scope_of(plan, &plan->nodes[STAND_IN]);
    scope.read_need = read_list;
    scope.data = (void *)output;
    return fragment_of_matrix(&scope, diagnostics);
}

static void expect_marks(const struct plan *plan, bool *marks, const char *ids) {
    g_autoptr(GString) marked = g_string_new(NULL);
    for (int i = 0; i < plan->n_nodes; i++)
        if (marks[i])
            g_string_append_printf(marked, "%s%s", marked->len ? " " : "", plan->nodes[i].id);
    g_free(marks);
    assert_string_equal(marked->str, ids);
}

TEST(building_changes_nothing) {
    g_autoptr(Plan) plan = load();
    g_autofree void *before = g_memdup2(plan, sizeof *plan),
                    *nodes = g_memdup2(plan->nodes, LOADED * sizeof *plan->nodes);
    guint guards = g_hash_table_size(plan->guards);
    char *why = NULL;
    struct fragment *tasks = fragment_of_tasks(plan, &plan->nodes[PLANNER], two_tasks, &why);
    struct fragment *cells = cells_of(plan, "[\"codex\"]");
    assert_true(tasks && cells);
    assert_null(cells_of(plan, "[\"gemini\", \"nobody\"]"));

    assert_memory_equal(before, plan, sizeof *plan);
    assert_memory_equal(nodes, plan->nodes, LOADED * sizeof *plan->nodes);
    assert_true(!plan_find(plan, "plan/a") && !plan_find(plan, "cells[codex]"));
    assert_false(node_is_laid_out(&plan->nodes[STAND_IN]));
    assert_int_equal(plan->nodes[PLANNER].expansion->taken, 0);
    assert_int_equal(plan->fleet.agents->len, 1);
    assert_int_equal(g_hash_table_size(plan->guards), guards);
    fragment_free(tasks);
    fragment_free(cells);
}

TEST(appending_adds_nodes_and_what_they_name) {
    g_autoptr(Plan) plan = load();
    const struct node *last = plan_find(plan, "last");
    guint guards = g_hash_table_size(plan->guards);
    char *why = NULL;
    plan_append(plan, cells_of(plan, "[\"codex\"]"));
    plan_append(plan, fragment_of_tasks(plan, &plan->nodes[PLANNER], two_tasks, &why));

    assert_ptr_equal(last, &plan->nodes[LAST]);
    assert_ptr_equal(plan->nodes[LOADED].group, plan->nodes[STAND_IN].group);
    assert_ptr_equal(plan->nodes[LOADED].assignments->agent, fleet_agent(&plan->fleet, "codex"));
    assert_int_equal(g_hash_table_size(plan->guards), guards + 1);
    const struct node *task = plan_find(plan, "plan/b");
    assert_ptr_equal(plan_reviewer(plan, task, 0)->owner, task);
    expect_marks(plan, plan_ancestors(plan, task), "list plan plan/a");
    expect_marks(plan, plan_ancestors(plan, last), "list plan cells[codex] plan/a plan/b");
}

TEST(a_marked_node_is_kin_only_through_another) {
    g_autoptr(Plan) plan = load();
    expect_marks(plan, plan_descendants(plan, (bool[LOADED]){[LIST] = true}), "plan cells last");
    expect_marks(plan, plan_descendants(plan, (bool[LOADED]){[PLANNER] = true, [LAST] = true}), "last");
    expect_marks(plan, plan_ancestors_of(plan, (bool[LOADED]){[PLANNER] = true, [STAND_IN] = true}), "list");
    expect_marks(plan, plan_ancestors_of(plan, (bool[LOADED]){[PLANNER] = true, [LAST] = true}),
                 "list plan cells");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(building_changes_nothing),
        cmocka_unit_test(appending_adds_nodes_and_what_they_name),
        cmocka_unit_test(a_marked_node_is_kin_only_through_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
