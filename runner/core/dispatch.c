#include "runner/core/dispatch.h"

/* After this many failed probes in a row, waiting for the agent only holds up the run. */
enum { MAX_FAILED_PROBES = 3 };

struct agent_record {
    gint64 running, slots;
    gint64 last_ticket;    /* the latest that it was given */
    gint64 throttled_upto; /* tickets up to this have been counted in a halving */
    gint64 paused_until;
    gint64 crashes, failed_probes; /* in a row */
    gint64 open_until, probe;      /* the breaker's: 0 if it is closed, and if no probe is out */
    char *stop_message;
    enum provider_fault stop_cause;
    double attempts, passes, time;
};

struct dispatcher {
    const struct fleet *fleet;
    struct agent_record *agents;
    int room;
    gint64 tickets;
    guint32 seed;
};

struct dispatcher *dispatch_new(const struct fleet *fleet, int most, guint32 seed) {
    struct dispatcher *dispatcher = g_new(struct dispatcher, 1);
    *dispatcher = (struct dispatcher){fleet, g_new0(struct agent_record, fleet->agents->len + AGENT_KINDS),
                                      most, 0, seed};
    /* The places after the fleet's are for CLIs that a computed matrix may yet name. */
    for (guint i = 0; i < fleet->agents->len + AGENT_KINDS; i++)
        dispatcher->agents[i].slots =
            i < fleet->agents->len ? ((const struct agent *)fleet->agents->pdata[i])->slots : DEFAULT_SLOTS;
    return dispatcher;
}

void dispatch_free(struct dispatcher *dispatcher) {
    for (guint i = 0; i < dispatcher->fleet->agents->len; i++)
        g_free(dispatcher->agents[i].stop_message);
    g_free(dispatcher->agents);
    g_free(dispatcher);
}

void dispatch_learn(struct dispatcher *dispatcher, const struct agent *agent, bool passed, gint64 duration) {
    struct agent_record *record = &dispatcher->agents[agent->index];
    record->attempts++;
    record->passes += passed;
    record->time += (double)MAX(duration, 0);
}

/* An untried agent starts at two passes in three, so that it is tried before one that mostly fails.
 * Speed and load only tell apart agents that pass about as often. */
static double adaptive_score(const struct agent_record *record, double load) {
    double passing = (record->passes + 2) / (record->attempts + 3);
    double minutes = record->attempts > 0 ? record->time / record->attempts / G_TIME_SPAN_MINUTE : 0;
    return passing + 0.1 / (1 + minutes) - 0.05 * load;
}

static double random_score(const struct dispatcher *dispatcher, int agent) {
    guint64 bits =
        ((guint64)dispatcher->seed << 32) + (guint64)dispatcher->tickets * 1000003 + (guint64)agent;
    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15U;
    return (double)(bits >> 11);
}

static double score(const struct dispatcher *dispatcher, const struct assignment *assignment) {
    const struct agent_record *record = &dispatcher->agents[assignment->agent->index];
    double load = (double)record->running / (double)record->slots;
    switch (dispatcher->fleet->routing) {
    case ROUTING_ROUND_ROBIN:
        return -(double)record->last_ticket;
    case ROUTING_TAG:
        return assignment->affinity - load;
    case ROUTING_ADAPTIVE:
        return adaptive_score(record, load);
    case ROUTING_RANDOM:
        return random_score(dispatcher, assignment->agent->index);
    default:
        return -load;
    }
}

static bool is_usable(const struct dispatcher *dispatcher, const struct dispatch_request *request,
                      const struct assignment *assignment) {
    return (request->is_repair || !assignment->spare) &&
           !dispatcher->agents[assignment->agent->index].stop_message;
}

/* With no `breaker` in the fleet, an open one holds only while another agent could do the work. */
static bool breakers_hold(const struct dispatcher *dispatcher, const struct dispatch_request *request) {
    bool hold = dispatcher->fleet->breaker.given;
    for (int i = 0; i < request->node->n_assignments; i++) {
        const struct assignment *assignment = &request->node->assignments[i];
        hold |= is_usable(dispatcher, request, assignment) &&
                !dispatcher->agents[assignment->agent->index].open_until;
    }
    return hold;
}

struct dispatch_choice dispatch_choose(const struct dispatcher *dispatcher,
                                       const struct dispatch_request *request) {
    struct dispatch_choice choice = {.stopped = request->node->assignments[0].agent};
    bool hold = breakers_hold(dispatcher, request), best_is_fresh = false;
    double best = 0;
    for (int i = 0; i < request->node->n_assignments; i++) {
        const struct assignment *assignment = &request->node->assignments[i];
        const struct agent_record *record = &dispatcher->agents[assignment->agent->index];
        if (!is_usable(dispatcher, request, assignment))
            continue;
        choice.stopped = NULL;
        gint64 free_at = MAX(record->paused_until, hold ? record->open_until : 0);
        if (free_at > request->now)
            choice.wake_at = MIN(choice.wake_at ?: free_at, free_at);
        if (free_at > request->now || (hold && record->probe) || record->running >= record->slots ||
            !dispatcher->room)
            continue;
        bool fresh = !request->tried || !request->tried[assignment->agent->index];
        double points = score(dispatcher, assignment);
        if (!choice.assignment || fresh > best_is_fresh || (fresh == best_is_fresh && points > best)) {
            choice.assignment = assignment;
            best_is_fresh = fresh;
            best = points;
        }
    }
    return choice;
}

gint64 dispatch_take(struct dispatcher *dispatcher, const struct agent *agent, gint64 now) {
    struct agent_record *record = &dispatcher->agents[agent->index];
    record->last_ticket = ++dispatcher->tickets;
    record->running++;
    dispatcher->room--;
    if (record->open_until && now >= record->open_until && !record->probe)
        record->probe = record->last_ticket;
    return record->last_ticket;
}

void dispatch_release(struct dispatcher *dispatcher, const struct agent *agent, gint64 ticket,
                      enum dispatch_outcome outcome, gint64 duration, gint64 now) {
    struct agent_record *record = &dispatcher->agents[agent->index];
    const struct breaker *breaker = &dispatcher->fleet->breaker;
    bool was_probe = record->probe == ticket;
    record->running--;
    dispatcher->room++;
    record->probe = was_probe ? 0 : record->probe;
    if (outcome == DISPATCH_NEITHER)
        return;
    dispatch_learn(dispatcher, agent, outcome == DISPATCH_PASSED, duration);
    if (outcome != DISPATCH_CRASHED) {
        record->crashes = record->failed_probes = record->open_until = 0;
        record->slots = MIN(record->slots + (ticket > record->throttled_upto), agent->slots);
        return;
    }
    if (++record->crashes >= breaker->failures && (was_probe || !record->open_until))
        record->open_until = now + breaker->cooldown;
    if (was_probe && breaker->given && ++record->failed_probes == MAX_FAILED_PROBES)
        dispatch_stop(dispatcher, agent, PROVIDER_DOWN,
                      "it kept failing, and so did each probe after its breaker opened");
}

void dispatch_throttle(struct dispatcher *dispatcher, const struct agent *agent, gint64 ticket,
                       gint64 until) {
    struct agent_record *record = &dispatcher->agents[agent->index];
    record->paused_until = MAX(record->paused_until, until);
    if (ticket <= record->throttled_upto)
        return;
    record->slots = MAX(record->slots / 2, 1);
    record->throttled_upto = dispatcher->tickets;
}

void dispatch_stop(struct dispatcher *dispatcher, const struct agent *agent, enum provider_fault cause,
                   const char *message) {
    struct agent_record *record = &dispatcher->agents[agent->index];
    if (record->stop_message)
        return;
    record->stop_message = g_strdup(message ?: "");
    record->stop_cause = cause;
}

struct agent_health dispatch_health(const struct dispatcher *dispatcher, const struct agent *agent) {
    const struct agent_record *record = &dispatcher->agents[agent->index];
    return (struct agent_health){record->slots, record->open_until, record->stop_message, record->stop_cause};
}
