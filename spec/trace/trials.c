#include "spec/trace/trials.h"

/* With no budget of its own, an attempt is stopped at a share of the run's, which says nothing of its agent.
 */
static bool lacked_its_share(const struct node_state *trial) {
    struct budget own = budget_decode(json_object_get(trial->definition, "budget"));
    const struct usage *used = &trial->attempt->usage;
    return trial->problem.code == ERROR_BUDGET_EXCEEDED && !(own.cost > 0 && used->cost > own.cost) &&
           !(own.tokens && used->input_tokens + used->output_tokens > own.tokens);
}

bool trial_is_scored(const struct node_state *trial) {
    return trial->status == STATUS_PASSED ||
           (state_has_verdict(trial) && trial->attempt && trial->problem.code != ERROR_SPAWN_FAILED &&
            trial->problem.code != ERROR_CHECK_BROKEN && !lacked_its_share(trial));
}

bool trial_is_pending(const struct node_state *trial) {
    return trial->status != STATUS_SKIPPED && !trial_is_scored(trial);
}

bool trial_passed_at_once(const struct node_state *trial) {
    const struct attempt_state *attempt = trial->attempt;
    while (attempt && g_strcmp0(attempt->kind, ATTEMPT_REPAIR) != 0)
        attempt = attempt->previous;
    return trial->status == STATUS_PASSED && !attempt;
}

void tally_add(struct tally *tally, const struct node_state *trial) {
    tally->count++;
    tally->scored += trial_is_scored(trial);
    tally->pending += trial_is_pending(trial);
    tally->passed += trial->status == STATUS_PASSED;
    tally->passed_at_once += trial_passed_at_once(trial);
}

struct tally tally_of(const struct node_state *node) {
    struct tally tally = {0};
    for (guint i = 0; node->children && i < node->children->len; i++)
        tally_add(&tally, node->children->pdata[i]);
    return tally;
}
