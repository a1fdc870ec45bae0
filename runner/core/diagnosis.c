#include "runner/core/diagnosis.h"

#include "runner/core/bisect.h"
#include "runner/core/overtaking.h"
#include "spec/plan/test_paths.h"

enum { MAX_PROBES = 24 };
#define MAX_SEARCH (10 * G_TIME_SPAN_MINUTE) /* no probe starts after it */

struct diagnosis {
    struct output *output;
    const struct node *node;
    const struct attempt_state *attempt;
    GPtrArray *changes;
    gint64 deadline;
    int probes;
    const struct check_result *check; /* the one at hand, or the next to consider */
    struct bisect *bisect;            /* of that, or NULL */
    struct overtaking *overtaking;    /* which is looked into first; or NULL */
};

struct diagnosis *diagnosis_new(const struct change_graph *graph, struct output *output,
                                const struct node *node, gint64 now) {
    const struct attempt_state *attempt = state_node(graph->state, node->id)->attempt;
    struct overtaking *overtaking = overtaking_new(graph, node);
    /* Under must_fail the plan itself says that the checks fail until this node's work is done. */
    bool seeks_culprit = attempt->problem.code == ERROR_VERIFY_FAILED && graph->plan->bisect &&
                         !node->owner && node->baseline != BASELINE_MUST_FAIL;
    if (!seeks_culprit && !overtaking)
        return NULL;
    struct diagnosis diagnosis = {.output = output,
                                  .node = node,
                                  .attempt = attempt,
                                  .changes = change_graph_inherited(graph->plan, graph->state, node),
                                  .deadline = now + MAX_SEARCH,
                                  .check = seeks_culprit ? attempt->checks : NULL,
                                  .overtaking = overtaking};
    return g_memdup2(&diagnosis, sizeof diagnosis);
}

void diagnosis_free(struct diagnosis *diagnosis) {
    g_clear_pointer(&diagnosis->bisect, bisect_free);
    g_clear_pointer(&diagnosis->overtaking, overtaking_free);
    g_ptr_array_unref(diagnosis->changes);
    g_free(diagnosis);
}

/* One that timed out would cost its whole limit at every try, and one that was got around names its culprit.
 */
static bool is_worth_bisecting(const struct node *node, const struct check_result *check) {
    return check->clause && !g_str_equal(check->clause, CLAUSE_ENDING) &&
           !clause_is_of_tests(check->clause) && !check->probes && check->number > 0 &&
           check->number <= node->verify.count &&
           check_looks_at_files(&node->verify.items[check->number - 1]);
}

static bool adds_only_tests(const struct change *change) {
    for (size_t i = 0; i < change->edits.count; i++)
        if (!change->edits.items[i].after.mode || !path_is_test(change->edits.items[i].path))
            return false;
    return true;
}

static const struct change *own_edits(const struct attempt_state *attempt) {
    return attempt->change && attempt->change->edits.count ? attempt->change : NULL;
}

static void record_finding(const struct diagnosis *diagnosis) {
    const struct node *node = diagnosis->node;
    struct bisect_finding found = bisect_finding(diagnosis->bisect);
    /* Tests that are written for an agent to pass are meant to fail until it has. */
    if (found.culprit && node->prompt && node->writes.count && adds_only_tests(found.culprit))
        found.culprit = NULL;
    bool failed_otherwise =
        own_edits(diagnosis->attempt) && !g_str_equal(found.first_failure.hex, diagnosis->check->digest);
    output_record(diagnosis->output,
                  &(struct event){.type = EVENT_BISECTED,
                                  .node = node->id,
                                  .attempt = diagnosis->attempt->index,
                                  .bisected = {.check = diagnosis->check->number,
                                               .culprit = found.culprit ? found.culprit->node : NULL,
                                               .made_worse = found.culprit && failed_otherwise,
                                               .cut = !found.is_complete,
                                               .probes = found.probes}});
}

bool diagnosis_advance(struct diagnosis *diagnosis, gint64 now, bool is_halted) {
    if (diagnosis->overtaking && !is_halted &&
        bisect_probe(overtaking_search(diagnosis->overtaking), diagnosis->output, diagnosis->probes + 1)) {
        diagnosis->probes++;
        return true;
    }
    if (diagnosis->overtaking && overtaking_conclude(diagnosis->overtaking, diagnosis->output))
        return false;
    g_clear_pointer(&diagnosis->overtaking, overtaking_free);
    bool may_go_on =
        !is_halted && diagnosis->changes->len && diagnosis->probes < MAX_PROBES && now < diagnosis->deadline;
    for (; diagnosis->check; diagnosis->check = diagnosis->check->next) {
        if (!diagnosis->bisect && may_go_on && is_worth_bisecting(diagnosis->node, diagnosis->check))
            diagnosis->bisect =
                bisect_new(diagnosis->node, diagnosis->attempt, (int)diagnosis->check->number - 1,
                           (struct bisect_changes){.searched = diagnosis->changes,
                                                   .own = own_edits(diagnosis->attempt)});
        if (!diagnosis->bisect)
            continue;
        if (may_go_on && bisect_probe(diagnosis->bisect, diagnosis->output, diagnosis->probes + 1)) {
            diagnosis->probes++;
            return true;
        }
        record_finding(diagnosis);
        g_clear_pointer(&diagnosis->bisect, bisect_free);
    }
    return false;
}

void diagnosis_note(struct diagnosis *diagnosis, const struct job_result *result) {
    bisect_note(diagnosis->overtaking ? overtaking_search(diagnosis->overtaking) : diagnosis->bisect, result);
}
