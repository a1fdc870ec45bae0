#include "verify/next_step.h"

#include "verify/conflict.h"
#include "verify/repair.h"
#include "verify/review.h"

enum { PROVIDER_RETRIES = 4 /* or the node's `retries`, if that is more */ };

struct next_step next_step_of(const struct node *node, const struct node_state *state) {
    const struct attempt_state *last = state->attempt;
    if (last && last->round != state->round)
        return (struct next_step){.kind = state->findings ? ATTEMPT_REVISION : ATTEMPT_RERUN};
    if (node->baseline && !state->baselined && (!last || last->problem.code == ERROR_ABORTED))
        return (struct next_step){.kind = ATTEMPT_BASELINE};
    if (last && review_due(node, last) >= 0)
        return (struct next_step){.awaits_review = true};
    if (last && last->problem.code == ERROR_CONFLICT && conflict_of(last))
        return (struct next_step){.is_over = !conflict_earns_attempt(node, last), .kind = ATTEMPT_MERGE};
    /* A cached result that fails its checks is as if there had been none. */
    if (!last || (last->kind == ATTEMPT_CACHE && last->problem.code))
        return (struct next_step){0};
    if (last->problem.code == ERROR_ABORTED)
        return (struct next_step){.kind = last->kind};
    if (!last->index && !last->problem.cause)
        return (struct next_step){.is_over = last->problem.code || last->passed_at_baseline};
    /* A provider's fault takes the attempt's place and none of its chances. A lasting one is for the agent
     * pool to judge. */
    if (last->problem.cause)
        return (struct next_step){
            .is_over = state->provider_faults > MAX(node->retries, PROVIDER_RETRIES),
            .kind = last->kind,
            .backoff = provider_fault_is_lasting(last->problem.cause) ? 0 : state->provider_faults};
    if (retry_number(last) && retry_number(last) <= node->retries)
        return (struct next_step){.kind = ATTEMPT_RETRY, .backoff = retry_number(last)};
    enum stop_reason stop_reason = node->prompt ? repair_decide(&node->repair, last) : STOP_NOT_YET;
    return (struct next_step){
        .is_over = !node->prompt || stop_reason, .stop_reason = stop_reason, .kind = ATTEMPT_REPAIR};
}
