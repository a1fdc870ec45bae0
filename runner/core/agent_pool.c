#include "runner/core/agent_pool.h"

#include "runner/core/dispatch.h"
#include "verify/budget.h"

struct waiter {
    const struct node *node;
    bool is_repair;
    gint64 arrival;
};

struct agent_pool {
    const struct plan *plan;
    const struct run_state *state;
    struct output *output;
    struct dispatcher *dispatcher;
    GHashTable *queues; /* demand → its waiters, of which there is at least one */
    gint64 arrivals, wake_at;
    bool changed;         /* since the waiters were last looked at */
    bool baselines_known; /* those that could run ahead of the first waiter have ended */
};

static void free_queue(void *queue) {
    g_queue_free_full(queue, g_free);
}

struct agent_pool *agent_pool_new(const struct plan *plan, const struct run_state *state,
                                  struct output *output, int most, guint32 seed) {
    struct agent_pool pool = {.plan = plan,
                              .state = state,
                              .output = output,
                              .dispatcher = dispatch_new(&plan->fleet, most, seed),
                              .queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_queue)};
    return g_memdup2(&pool, sizeof pool);
}

void agent_pool_free(struct agent_pool *pool) {
    dispatch_free(pool->dispatcher);
    g_hash_table_unref(pool->queues);
    g_free(pool);
}

static enum dispatch_outcome outcome_of(struct problem problem) {
    if (problem.cause)
        return problem.cause == PROVIDER_UNREACHABLE ? DISPATCH_CRASHED : DISPATCH_NEITHER;
    if (!problem.code)
        return DISPATCH_PASSED;
    if (problem.code == ERROR_VERIFY_FAILED || problem.code == ERROR_ROLE_CONTRACT_VIOLATION)
        return DISPATCH_REFUSED;
    return error_is_crash(problem.code) ? DISPATCH_CRASHED : DISPATCH_NEITHER;
}

void agent_pool_learn(struct agent_pool *pool, const struct event *attempt_finished) {
    const struct agent *agent = fleet_agent(&pool->plan->fleet, attempt_finished->attempt_finished.agent);
    enum dispatch_outcome outcome = outcome_of(attempt_finished->attempt_finished.problem);
    if (agent && outcome != DISPATCH_NEITHER)
        dispatch_learn(pool->dispatcher, agent, outcome == DISPATCH_PASSED,
                       attempt_finished->attempt_finished.duration);
}

static struct dispatch_choice choose(struct agent_pool *pool, struct waiter waiter, gint64 now) {
    const struct fleet *fleet = &pool->plan->fleet;
    g_autofree bool *tried = g_new0(bool, fleet->agents->len);
    for (const struct attempt_state *attempt = state_node(pool->state, waiter.node->id)->attempt; attempt;
         attempt = attempt->previous) {
        const struct agent *agent = fleet_agent(fleet, attempt->agent);
        if (agent && attempt->problem.code != ERROR_ABORTED)
            tried[agent->index] = true;
    }
    struct dispatch_choice choice = dispatch_choose(
        pool->dispatcher, &(struct dispatch_request){waiter.node, waiter.is_repair, tried, now});
    if (!choice.assignment && choice.wake_at)
        pool->wake_at = MIN(pool->wake_at ?: choice.wake_at, choice.wake_at);
    return choice;
}

/* A share of the run's budget is worked out once it is known which nodes need no agent, and so no share. */
static bool awaits_baselines(const struct agent_pool *pool, const struct node *node) {
    struct budget cap = pool->plan->budget;
    return !pool->baselines_known && node->baseline == BASELINE_SKIP &&
           ((cap.cost > 0 && node->budget.cost <= 0) || (cap.tokens && !node->budget.tokens));
}

static enum lease_answer consider(struct agent_pool *pool, struct waiter waiter, gint64 now,
                                  struct lease *lease, struct node_end *refusal) {
    struct dispatch_choice choice = choose(pool, waiter, now);
    if (choice.stopped) {
        struct agent_health health = dispatch_health(pool->dispatcher, choice.stopped);
        *refusal =
            node_end_failed(ERROR_AGENT_ERROR, g_strdup_printf("agent '%s' is stopped: %s",
                                                               choice.stopped->name, health.stop_message));
        refusal->problem.cause = health.stop_cause;
        return LEASE_REFUSED;
    }
    if (!choice.assignment || awaits_baselines(pool, waiter.node))
        return LEASE_WAIT;
    char *why = NULL;
    enum budget_answer answer = budget_reserve(pool->plan, pool->state, waiter.node, &lease->budget, &why);
    if (answer == BUDGET_SPENT) {
        *refusal = node_end_failed(ERROR_BUDGET_EXCEEDED, why);
        refusal->stop_reason = STOP_BUDGET;
        return LEASE_REFUSED;
    }
    lease->assignment = answer == BUDGET_GRANTED ? choice.assignment : NULL;
    return answer == BUDGET_GRANTED ? LEASE_GRANTED : LEASE_WAIT;
}

/* All that decides whether a node must wait. So while the first of a queue must, the rest need no look. */
static char *describe_demand(struct waiter waiter) {
    const struct node *node = waiter.node;
    GString *demand = g_string_new(NULL);
    g_string_printf(demand, "%a %ld %d", node->budget.cost, node->budget.tokens, node->baseline);
    for (int i = 0; i < node->n_assignments; i++)
        if (waiter.is_repair || !node->assignments[i].spare)
            g_string_append_printf(demand, " %d", node->assignments[i].agent->index);
    return g_string_free(demand, false);
}

enum lease_answer agent_pool_lease(struct agent_pool *pool, const struct node *node, bool is_repair,
                                   gint64 now, struct lease *lease, struct node_end *refusal) {
    struct waiter waiter = {node, is_repair, pool->arrivals++};
    enum lease_answer answer = consider(pool, waiter, now, lease, refusal);
    if (answer == LEASE_GRANTED)
        lease->ticket = dispatch_take(pool->dispatcher, lease->assignment->agent, now);
    if (answer != LEASE_WAIT)
        return answer;
    g_autofree char *demand = describe_demand(waiter);
    GQueue *queue = g_hash_table_lookup(pool->queues, demand);
    if (!queue)
        g_hash_table_insert(pool->queues, g_steal_pointer(&demand), queue = g_queue_new());
    g_queue_push_tail(queue, g_memdup2(&waiter, sizeof waiter));
    return answer;
}

static bool must_wait(struct agent_pool *pool, struct waiter waiter, gint64 now) {
    struct node_end refusal = {0};
    bool waits = consider(pool, waiter, now, &(struct lease){0}, &refusal) == LEASE_WAIT;
    node_end_clear(&refusal);
    return waits;
}

static bool is_baseline(const struct job *job, G_GNUC_UNUSED const void *unused) {
    return job->kind == JOB_ATTEMPT && job->node->baseline == BASELINE_SKIP &&
           job->attempt->kind == ATTEMPT_BASELINE;
}

const struct node *agent_pool_next(struct agent_pool *pool, gint64 now, bool is_halted) {
    if (!pool->baselines_known && g_hash_table_size(pool->queues) &&
        !output_has_job(pool->output, is_baseline, NULL))
        pool->baselines_known = pool->changed = true;
    if (pool->wake_at && pool->wake_at <= now) {
        pool->wake_at = 0;
        pool->changed = true;
    }
    const struct waiter *next = NULL;
    void *demand = NULL;
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, pool->queues);
    for (void *key, *queue; (pool->changed || is_halted) && g_hash_table_iter_next(&queues, &key, &queue);) {
        const struct waiter *first = g_queue_peek_head(queue);
        if ((!next || first->arrival < next->arrival) && (is_halted || !must_wait(pool, *first, now))) {
            next = first;
            demand = key;
        }
    }
    pool->changed = next;
    if (!next)
        return NULL;
    const struct node *node = next->node;
    GQueue *queue = g_hash_table_lookup(pool->queues, demand);
    g_free(g_queue_pop_head(queue));
    if (g_queue_is_empty(queue))
        g_hash_table_remove(pool->queues, demand);
    return node;
}

gint64 agent_pool_wake_time(const struct agent_pool *pool) {
    return pool->wake_at;
}

static void record_health(struct agent_pool *pool, const struct agent *agent, struct agent_health before) {
    struct agent_health now = dispatch_health(pool->dispatcher, agent);
    enum standing standing = now.slots < agent->slots ? STANDING_THROTTLED : STANDING_READY;
    if (now.stop_message || now.tripped)
        standing = now.stop_message ? STANDING_STOPPED : STANDING_TRIPPED;
    pool->changed = true;
    if (now.slots != before.slots || now.tripped != before.tripped || now.stop_message != before.stop_message)
        output_record(pool->output, &(struct event){.type = EVENT_AGENT_STANDING,
                                                    .agent_standing = {.agent = agent->name,
                                                                       .standing = standing,
                                                                       .slots = now.slots,
                                                                       .message = now.stop_message}});
}

void agent_pool_note_fault(struct agent_pool *pool, const struct lease *lease, enum provider_fault cause,
                           const char *text, gint64 until) {
    const struct agent *agent = lease->assignment->agent;
    struct agent_health before = dispatch_health(pool->dispatcher, agent);
    if (provider_fault_is_lasting(cause)) {
        g_autofree char *message =
            g_strdup_printf("%s (%s)", provider_fault_phrase(cause), text ?: "it said no more");
        dispatch_stop(pool->dispatcher, agent, cause, message);
    } else if (cause != PROVIDER_UNREACHABLE) {
        dispatch_throttle(pool->dispatcher, agent, lease->ticket, until);
    }
    record_health(pool, agent, before);
}

void agent_pool_release(struct agent_pool *pool, const struct lease *lease,
                        const struct attempt_state *attempt, gint64 now) {
    const struct agent *agent = lease->assignment->agent;
    struct agent_health before = dispatch_health(pool->dispatcher, agent);
    dispatch_release(pool->dispatcher, agent, lease->ticket, outcome_of(attempt->problem),
                     attempt->finished - attempt->started, now);
    record_health(pool, agent, before);
}
