/* Any answer is a verdict or none, and a graph of tasks or none. Trying a graph leaves the plan as it was,
 * and a graph that passed the try joins it. */
#include "tests/fuzz/fuzz.h"

#include "spec/plan/definition.h"
#include "spec/plan/fragment.h"
#include "verify/review.h"

static const char plan_text[] =
    "nodes:\n"
    "  plan:\n"
    "    agent: claude\n"
    "    prompt: Split it.\n"
    "    expand: {writes: [src, '*.md'], verify: [{run: make}, {review: Tidy.}]}\n"
    "  after: {needs: [plan], run: make}\n";

/* Loading is slow beside a try, so a plan serves until it has grown, or tries have filled its arena. */
static struct plan *unexpanded_plan(void) {
    static struct plan *plan;
    static int tries;
    if (plan && (plan->n_nodes > 2 || ++tries % 1000 == 0))
        g_clear_pointer(&plan, plan_free);
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    return plan =
               plan
                   ?: plan_load(&(struct plan_request){.path = "/nonexistent/plan.yaml", .text = plan_text},
                                diagnostics);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *answer = g_utf8_make_valid((const char *)data, (gssize)size);
    json_decref(review_parse(answer));

    struct plan *plan = unexpanded_plan();
    g_autofree char *refusal = NULL;
    struct fragment *fragment = fragment_of_tasks(plan, plan->nodes, answer, &refusal);
    g_assert(plan->n_nodes == 2 && !fragment != !refusal);
    if (fragment)
        plan_append(plan, fragment);
    g_assert(!refusal == (plan->n_nodes > 2));
    for (int i = 0; i < plan->n_nodes; i++)
        json_decref(node_definition(plan, &plan->nodes[i]));
    return 0;
}
