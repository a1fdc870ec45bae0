#include "spec/trace/trials.h"

bool trial_is_scored(const struct node_state *trial) {
    return trial->status == STATUS_PASSED ||
           (state_has_verdict(trial) && trial->attempt && trial->problem.code != ERROR_SPAWN_FAILED);
}

bool trial_passed_at_once(const struct node_state *trial) {
    const struct attempt_state *attempt = trial->attempt;
    while (attempt && g_strcmp0(attempt->kind, ATTEMPT_REPAIR) != 0)
        attempt = attempt->previous;
    return trial->status == STATUS_PASSED && !attempt;
}

struct tally tally_of(const struct node_state *node) {
    struct tally tally = {0};
    for (; node->children && tally.count < node->children->len; tally.count++) {
        const struct node_state *trial = node->children->pdata[tally.count];
        tally.scored += trial_is_scored(trial);
        tally.passed += trial->status == STATUS_PASSED;
        tally.passed_at_once += trial_passed_at_once(trial);
    }
    return tally;
}
