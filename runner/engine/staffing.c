#include "runner/engine/staffing.h"

#include "runner/engine/attempt.h"
#include "runner/engine/dispatch.h"
#include "runner/store/history.h"
#include "spec/text/text.h"
#include "verify/budget.h"

struct waiter {
    const struct node *node;
    bool is_repair;
    gint64 arrival;
};

struct staffing {
    struct run *run;
    struct dispatcher *dispatcher;
    GHashTable *queues; /* demand → its waiters, of which there is at least one */
    gint64 arrivals;
    bool changed;         /* since the waiters were last looked at */
    bool baselines_known; /* those that could run ahead of the first waiter have ended */
    GSource *alarm;
};

static enum dispatch_outcome outcome_of(enum error_code code, enum provider_fault cause) {
    if (cause)
        return cause == PROVIDER_UNREACHABLE ? DISPATCH_CRASHED : DISPATCH_NEITHER;
    if (!code)
        return DISPATCH_PASSED;
    if (code == ERROR_VERIFY_FAILED || code == ERROR_ROLE_CONTRACT_VIOLATION)
        return DISPATCH_REFUSED;
    return error_is_crash(code) ? DISPATCH_CRASHED : DISPATCH_NEITHER;
}

static void learn(void *data, const struct event *finished) {
    const struct staffing *staffing = data;
    const struct agent *agent = fleet_agent(&staffing->run->plan->fleet, finished->attempt_finished.agent);
    struct problem problem = finished->attempt_finished.problem;
    enum dispatch_outcome outcome = outcome_of(problem.code, problem.cause);
    if (agent && outcome != DISPATCH_NEITHER)
        dispatch_learn(staffing->dispatcher, agent, outcome == DISPATCH_PASSED,
                       finished->attempt_finished.duration);
}

static gboolean on_alarm(GSource *alarm, G_GNUC_UNUSED GSourceFunc callback, void *data) {
    ((struct staffing *)data)->changed = true;
    g_source_set_ready_time(alarm, -1);
    return G_SOURCE_CONTINUE;
}

struct staffing *staffing_new(struct run *run, int most) {
    static GSourceFuncs functions = {.dispatch = on_alarm};
    struct staffing *staffing = g_new(struct staffing, 1);
    *staffing = (struct staffing){
        .run = run,
        .dispatcher = dispatch_new(&run->plan->fleet, most, g_random_int()),
        .queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free),
        .alarm = g_source_new(&functions, sizeof(GSource))};
    g_source_set_callback(staffing->alarm, NULL, staffing, NULL);
    g_source_attach(staffing->alarm, NULL);
    if (run->plan->fleet.routing == ROUTING_ADAPTIVE)
        history_attempts(run->folder, learn, staffing);
    return staffing;
}

void staffing_free(struct staffing *staffing) {
    g_source_destroy(staffing->alarm);
    g_source_unref(staffing->alarm);
    dispatch_free(staffing->dispatcher);
    g_hash_table_unref(staffing->queues);
    g_free(staffing);
}

static struct dispatch_choice choose(const struct staffing *staffing, struct waiter waiter) {
    const struct run *run = staffing->run;
    g_autofree bool *tried = g_new0(bool, run->plan->fleet.agents->len);
    for (const struct attempt_state *attempt = run_node_state(run, waiter.node)->attempt; attempt;
         attempt = attempt->previous) {
        const struct agent *agent = fleet_agent(&run->plan->fleet, attempt->agent);
        if (agent && attempt->problem.code != ERROR_ABORTED)
            tried[agent->index] = true;
    }
    struct dispatch_choice choice =
        dispatch_choose(staffing->dispatcher, &(struct dispatch_request){waiter.node, waiter.is_repair, tried,
                                                                         g_get_monotonic_time()});
    gint64 set = g_source_get_ready_time(staffing->alarm);
    if (!choice.assignment && choice.wake_at && (set < 0 || choice.wake_at < set))
        g_source_set_ready_time(staffing->alarm, choice.wake_at);
    return choice;
}

/* A share of the run's budget is worked out once it is known which nodes need no agent, and so no share. */
static bool awaits_baselines(const struct staffing *staffing, const struct node *node) {
    struct budget cap = staffing->run->plan->budget;
    return !staffing->baselines_known && node->baseline == BASELINE_SKIP &&
           ((cap.cost > 0 && node->budget.cost <= 0) || (cap.tokens && !node->budget.tokens));
}

static gboolean is_baseline(void *key, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *data) {
    const struct attempt *attempt = key;
    return attempt->node->baseline == BASELINE_SKIP && attempt->state->kind == ATTEMPT_BASELINE;
}

static enum staffing_answer consider(const struct staffing *staffing, struct waiter waiter, struct post *post,
                                     struct staffing_refusal *refusal) {
    const struct run *run = staffing->run;
    struct dispatch_choice choice = choose(staffing, waiter);
    if (choice.stopped) {
        struct agent_standing standing = dispatch_standing(staffing->dispatcher, choice.stopped);
        *refusal = (struct staffing_refusal){
            ERROR_AGENT_ERROR, standing.stop_cause,
            g_strdup_printf("agent '%s' is stopped: %s", choice.stopped->name, standing.stop_message)};
        return STAFFING_REFUSED;
    }
    if (!choice.assignment || awaits_baselines(staffing, waiter.node))
        return STAFFING_WAITS;
    post->assignment = choice.assignment;
    *refusal = (struct staffing_refusal){.code = ERROR_BUDGET_EXCEEDED};
    static const enum staffing_answer answers[] = {[BUDGET_GRANTED] = STAFFING_POSTED,
                                                   [BUDGET_WAIT] = STAFFING_WAITS,
                                                   [BUDGET_SPENT] = STAFFING_REFUSED};
    return answers[budget_reserve(run->plan, run->state, waiter.node, &post->budget, &refusal->message)];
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

static void enqueue(struct staffing *staffing, struct waiter waiter) {
    g_autofree char *demand = describe_demand(waiter);
    GQueue *queue = g_hash_table_lookup(staffing->queues, demand);
    if (!queue)
        g_hash_table_insert(staffing->queues, g_steal_pointer(&demand), queue = g_queue_new());
    g_queue_push_tail(queue, g_memdup2(&waiter, sizeof waiter));
}

enum staffing_answer staffing_request(struct staffing *staffing, const struct node *node, bool is_repair,
                                      struct post *post, struct staffing_refusal *refusal) {
    struct waiter waiter = {node, is_repair, staffing->arrivals++};
    enum staffing_answer answer = consider(staffing, waiter, post, refusal);
    if (answer == STAFFING_POSTED) {
        post->ticket = dispatch_take(staffing->dispatcher, post->assignment->agent, g_get_monotonic_time());
    } else if (answer == STAFFING_WAITS) {
        schedule_pause(staffing->run->schedule, (int)(node - staffing->run->plan->nodes));
        enqueue(staffing, waiter);
    }
    return answer;
}

static bool must_wait(const struct staffing *staffing, struct waiter waiter) {
    struct staffing_refusal refusal = {0};
    bool waits = !staffing->run->halt_reason &&
                 consider(staffing, waiter, &(struct post){0}, &refusal) == STAFFING_WAITS;
    g_free(refusal.message);
    return waits;
}

/* Of the waiters that can go on, the one that came first; or NULL. */
static const struct waiter *find_next(const struct staffing *staffing) {
    const struct waiter *next = NULL;
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, staffing->queues);
    for (void *queue; g_hash_table_iter_next(&queues, NULL, &queue);) {
        const struct waiter *first = g_queue_peek_head(queue);
        if ((!next || first->arrival < next->arrival) && !must_wait(staffing, *first))
            next = first;
    }
    return next;
}

bool staffing_wake(struct staffing *staffing) {
    const struct run *run = staffing->run;
    if (!staffing->baselines_known && g_hash_table_size(staffing->queues) &&
        !g_hash_table_find(run->attempts, is_baseline, NULL))
        staffing->baselines_known = staffing->changed = true;
    const struct waiter *next = staffing->changed || run->halt_reason ? find_next(staffing) : NULL;
    staffing->changed = next;
    if (!next)
        return false;
    schedule_wake(run->schedule, run_index(run, next->node));
    g_autofree char *demand = describe_demand(*next);
    GQueue *queue = g_hash_table_lookup(staffing->queues, demand);
    g_free(g_queue_pop_head(queue));
    if (g_queue_is_empty(queue))
        g_hash_table_remove(staffing->queues, demand);
    return true;
}

static void record_standing(struct staffing *staffing, const struct agent *agent,
                            struct agent_standing before) {
    struct agent_standing now = dispatch_standing(staffing->dispatcher, agent);
    enum standing status = now.slots < agent->slots ? STANDING_THROTTLED : STANDING_READY;
    if (now.stop_message || now.tripped)
        status = now.stop_message ? STANDING_STOPPED : STANDING_TRIPPED;
    staffing->changed = true;
    if (now.slots != before.slots || now.tripped != before.tripped || now.stop_message != before.stop_message)
        record(staffing->run->recorder, &(struct event){.type = EVENT_AGENT_STANDING,
                                                        .agent_standing = {.agent = agent->name,
                                                                           .standing = status,
                                                                           .slots = now.slots,
                                                                           .message = now.stop_message}});
}

void staffing_note_fault(struct staffing *staffing, const struct post *post, const struct event *fault) {
    if (!staffing)
        return;
    const struct agent *agent = post->assignment->agent;
    struct agent_standing before = dispatch_standing(staffing->dispatcher, agent);
    enum provider_fault cause = fault->provider_fault.cause;
    if (provider_fault_is_lasting(cause)) {
        g_autofree char *message = g_strdup_printf("%s (%s)", provider_fault_phrase(cause),
                                                   fault->provider_fault.text ?: "it said no more");
        dispatch_stop(staffing->dispatcher, agent, cause, message);
    } else if (cause != PROVIDER_UNREACHABLE) {
        dispatch_throttle(staffing->dispatcher, agent, post->ticket,
                          g_get_monotonic_time() + fault->provider_fault.delay);
    }
    record_standing(staffing, agent, before);
}

void staffing_release(struct staffing *staffing, const struct post *post,
                      const struct attempt_state *attempt) {
    const struct agent *agent = post->assignment->agent;
    struct agent_standing before = dispatch_standing(staffing->dispatcher, agent);
    dispatch_release(staffing->dispatcher, agent, post->ticket,
                     outcome_of(attempt->problem.code, attempt->problem.cause),
                     attempt->finished - attempt->started, g_get_monotonic_time());
    record_standing(staffing, agent, before);
}
