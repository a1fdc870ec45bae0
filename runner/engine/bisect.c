/* Runs a failed node's checks on fewer and fewer of the changes before it, to find the node that broke them.
 */
#include "runner/engine/attempt.h"

#include "attribution/bisection.h"
#include "attribution/test_files.h"
#include "runner/engine/ledger.h"

enum { MAX_PROBES = 24 };
#define MAX_SEARCH (10 * G_TIME_SPAN_MINUTE) /* no probe starts after it */

struct hunt {
    struct run *run;
    const struct node *node;
    const struct attempt_state *attempt;
    attempt_done *done;
    GPtrArray *changes;
    gint64 deadline;
    const struct check_result *check;
    struct bisection search;
    struct probe probe;
    json_t *tries;
    bool shared; /* the check failed before the node's work too, but in another way */
};

/* One that timed out would cost its whole limit at every try. */
static const struct check_result *next_to_bisect(const struct node *node, const struct check_result *check) {
    while (check && !(check->clause && !g_str_equal(check->clause, CLAUSE_ENDING) && !check->probes &&
                      check->number > 0 && check->number <= node->verify.count &&
                      check_looks_at_files(&node->verify.items[check->number - 1])))
        check = check->next;
    return check;
}

static void begin_check(struct hunt *hunt, const struct check_result *from);
static void start_probe(struct hunt *hunt);

static bool may_go_on(const struct hunt *hunt) {
    return !hunt->run->halt_reason && hunt->probe.number < MAX_PROBES &&
           g_get_monotonic_time() < hunt->deadline;
}

static bool adds_only_tests(const struct change *change) {
    for (size_t i = 0; i < change->edits.count; i++)
        if (!change->edits.items[i].after.mode || !path_is_test(change->edits.items[i].path))
            return false;
    return true;
}

static void record_finding(struct hunt *hunt) {
    g_autoptr(json_t) tries = g_steal_pointer(&hunt->tries);
    const struct change *culprit =
        hunt->search.culprit < 0 ? NULL : hunt->changes->pdata[hunt->search.culprit];
    /* Tests that are written for an agent to pass are meant to fail until it has. */
    if (culprit && hunt->node->prompt && hunt->node->writes.count && adds_only_tests(culprit))
        culprit = NULL;
    record(hunt->run->recorder, &(struct event){.type = EVENT_BISECTED,
                                                .node = hunt->node->id,
                                                .attempt = hunt->attempt->index,
                                                .bisected = {.check = hunt->check->number,
                                                             .culprit = culprit ? culprit->node : NULL,
                                                             .cut = !hunt->search.is_over,
                                                             .made_worse = culprit && hunt->shared,
                                                             .probes = tries}});
}

static void after_probe(void *data, G_GNUC_UNUSED const struct node *node, struct problem problem) {
    struct hunt *hunt = data;
    g_autoptr(GPtrArray) present = hunt->probe.present;
    g_ptr_array_unref(hunt->probe.absent);
    bool has_answer =
        !problem.code || problem.code == ERROR_VERIFY_FAILED || problem.code == ERROR_CHECK_BROKEN;
    if (!json_array_size(hunt->tries))
        hunt->shared = hunt->search.has_own && !g_str_equal(hunt->probe.failure.hex, hunt->check->digest);
    if (has_answer) {
        json_array_append_new(
            hunt->tries, json_pack("{so sb}", "changes", changes_encode(present), "passed", !problem.code));
        bisection_note(&hunt->search, !problem.code);
    }
    if (has_answer && !hunt->search.is_over && may_go_on(hunt)) {
        start_probe(hunt);
        return;
    }
    record_finding(hunt);
    begin_check(hunt, hunt->check->next);
}

static void start_probe(struct hunt *hunt) {
    hunt->probe = (struct probe){
        hunt->probe.number + 1, (int)hunt->check->number - 1, g_ptr_array_new(), g_ptr_array_new(), {""}};
    for (guint i = 0; i < hunt->changes->len; i++)
        g_ptr_array_add((int)i < hunt->search.tried ? hunt->probe.present : hunt->probe.absent,
                        hunt->changes->pdata[i]);
    if (hunt->search.with_own)
        g_ptr_array_add(hunt->probe.present, hunt->attempt->change);
    attempt_probe(hunt->run, hunt->node, &hunt->probe, after_probe, hunt);
}

static void begin_check(struct hunt *hunt, const struct check_result *from) {
    const struct change *own = hunt->attempt->change;
    hunt->check = next_to_bisect(hunt->node, from);
    if (hunt->check && hunt->changes->len && may_go_on(hunt)) {
        hunt->search = bisection_begin((int)hunt->changes->len, own && own->edits.count);
        hunt->tries = json_array();
        start_probe(hunt);
        return;
    }
    struct hunt over = *hunt;
    g_ptr_array_unref(hunt->changes);
    g_free(hunt);
    over.done(over.run, over.node);
}

void bisect_failure(struct run *run, const struct node *node, attempt_done *done) {
    const struct attempt_state *attempt = run_node_state(run, node)->attempt;
    /* Under must_fail the plan itself says that the checks fail until this node's work is done. */
    if (attempt->problem.code != ERROR_VERIFY_FAILED || !run->project || !run->plan->bisect || node->owner ||
        node->baseline == BASELINE_MUST_FAIL) {
        done(run, node);
        return;
    }
    struct hunt hunt = {.run = run,
                        .node = node,
                        .attempt = attempt,
                        .done = done,
                        .changes = ledger_inherited(run, node),
                        .deadline = g_get_monotonic_time() + MAX_SEARCH};
    begin_check(g_memdup2(&hunt, sizeof hunt), attempt->checks);
}
