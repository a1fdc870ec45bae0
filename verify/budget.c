#include "verify/budget.h"

#include "spec/plan/expansion.h"

#include <math.h>

/* Sums of prices are binary fractions, so "exactly the cap" needs a little room. */
static const double dust = 1e-9;

struct pool {
    double cap, own;    /* 0 for none */
    double spent, held; /* by finished attempts, and by running ones */
    double least;       /* that is worth starting with */
};

static enum budget_answer draw(const struct pool *pool, int sharers, double *share) {
    double left = pool->cap - pool->spent - pool->held, needed = pool->own > 0 ? pool->own : pool->least;
    *share = pool->own > 0 || pool->cap <= 0 ? pool->own : MAX(left / sharers, pool->least);
    if (pool->cap <= 0 || left + dust >= needed)
        return BUDGET_GRANTED;
    return pool->held > 0 && left + pool->held + dust >= needed ? BUDGET_WAIT : BUDGET_SPENT;
}

enum budget_answer budget_reserve(const struct plan *plan, const struct run_state *state,
                                  const struct node *node, struct budget *share, char **why) {
    struct pool cost = {plan->budget.cost, node->budget.cost, state->charged.cost, 0, 1e-6};
    struct pool tokens = {(double)plan->budget.tokens, (double)node->budget.tokens,
                          (double)state->charged.tokens, 0, 1};
    /* Shares too small for any trial would spend the whole cap and score none. */
    if (node->trial) {
        cost.least = MAX(cost.least, 2 * state->trial_need.cost);
        tokens.least = MAX(tokens.least, 2 * (double)state->trial_need.tokens);
    }
    int sharers = state->agents_to_come;
    for (guint i = 0; i < state->spenders->len; i++) {
        const struct attempt_state *attempt = ((const struct node_state *)state->spenders->pdata[i])->attempt;
        cost.held += MAX(attempt->reserved.cost, attempt->usage.cost);
        tokens.held +=
            (double)MAX(attempt->reserved.tokens, attempt->usage.input_tokens + attempt->usage.output_tokens);
    }
    /* An agent that reports nothing is charged all that it reserves, so its repairs need shares of their own.
     */
    const struct agent *agent = node->assignments[0].agent;
    const struct attempt_state *last = state_last_whole_attempt(state_node(state, node->id));
    int calls = 1;
    for (int i = 0; i < node->verify.count; i++)
        calls += node->verify.items[i].kind == CHECK_REVIEW;
    if (agent->uses == AGENT_COMMAND && agent->output == OUTPUT_TEXT)
        sharers = MAX(sharers, 1) * calls * (int)MAX(node->repair.attempts - (last ? last->number : 0), 1);
    /* The work of a planner's tasks, and of each round of revision, is still to be paid for. */
    sharers += (node->expansion ? (int)node->expansion->max_nodes : 0) + (int)node->revise;
    double token_share;
    enum budget_answer by_cost = draw(&cost, MAX(sharers, 1), &share->cost),
                       by_tokens = draw(&tokens, MAX(sharers, 1), &token_share);
    share->tokens = (gint64)floor(token_share);
    const struct pool *short_pool = by_cost == BUDGET_SPENT ? &cost : &tokens;
    if (why && (by_cost == BUDGET_SPENT || by_tokens == BUDGET_SPENT))
        *why = g_strdup_printf(
            "%.10g of the run's `%s` budget of %.10g is spent%s, which leaves too little for an attempt" HINT
            "raise the plan's `budget`%s, then resume",
            short_pool->spent, short_pool == &cost ? "cost" : "tokens", short_pool->cap,
            state->usage.unpriced && short_pool == &cost ? " (an unknown cost counts as its whole limit)"
                                                         : "",
            plan->fleet.budget.cost > 0 || plan->fleet.budget.tokens ? " or the fleet's" : "");
    return MAX(by_cost, by_tokens);
}

char *budget_overrun(const struct attempt_state *attempt) {
    gint64 tokens = attempt->usage.input_tokens + attempt->usage.output_tokens;
    static const char hint[] = HINT "raise the node's `budget` or the plan's, then resume";
    if (attempt->reserved.cost > 0 && attempt->usage.cost > attempt->reserved.cost + dust)
        return g_strdup_printf("cost %.6g, past this attempt's budget of %.6g%s", attempt->usage.cost,
                               attempt->reserved.cost, hint);
    if (attempt->reserved.tokens && tokens > attempt->reserved.tokens)
        return g_strdup_printf("used %ld tokens, past this attempt's budget of %ld%s", tokens,
                               attempt->reserved.tokens, hint);
    return NULL;
}
