/* Drives the dispatcher with random work, faults and time, and holds each choice against a model. A failure
 * names its seed. */
#include "tests/unit/unit.h"

#include "runner/core/dispatch.h"

enum { AGENTS = 3, MAX_RUNNING = 16, SEEDS = 500, STEPS = 200, COOLDOWN = 20, PROBES = 3 };

struct flight {
    int agent;
    gint64 ticket;
    bool probe, halved; /* it was under way when its agent's slots were halved */
};

struct expected {
    gint64 running, slots, paused_until, open_until, crashes, failed_probes;
    bool probing, stopped;
};

/* What happened over all seeds, so that a test can tell that it met its subject. */
struct tally {
    int starts, halvings, regrowths, probes, recoveries, stops;
};

/* The chance, in per cent, that an attempt ends so. */
struct hazards {
    int rate_limit, crash, bad_key;
};

struct model {
    guint32 seed;
    GRand *random;
    struct fleet fleet;
    struct agent agents[AGENTS];
    struct expected expected[AGENTS];
    struct flight flights[MAX_RUNNING];
    int n_flights, most;
    gint64 now;
    struct dispatcher *dispatcher;
    struct tally *tally;
};

#define HOLDS(model, condition) EXPECT(condition, "seed %u: %s", (model)->seed, #condition)

static int roll(const struct model *model, int least, int most) {
    return g_rand_int_range(model->random, least, most + 1);
}

static bool happens(const struct model *model, int per_cent) {
    return roll(model, 1, 100) <= per_cent;
}

static bool can_take(const struct model *model, int agent) {
    const struct expected *is = &model->expected[agent];
    return !is->stopped && !is->probing && is->running < is->slots && model->n_flights < model->most &&
           model->now >= MAX(is->paused_until, is->open_until);
}

/* Offers a node that a random set of the agents could do. */
static void offer_work(struct model *model) {
    struct assignment assignments[AGENTS] = {0};
    struct node node = {.assignments = assignments};
    bool any_free = false, all_stopped = true;
    gint64 wake_at = 0;
    for (int set = roll(model, 1, (1 << AGENTS) - 1), i = 0; i < AGENTS; i++) {
        if (!(set & 1 << i))
            continue;
        const struct expected *is = &model->expected[i];
        gint64 free_at = MAX(is->paused_until, is->open_until);
        assignments[node.n_assignments++].agent = &model->agents[i];
        any_free |= can_take(model, i);
        all_stopped &= is->stopped;
        if (!is->stopped && free_at > model->now && (!wake_at || free_at < wake_at))
            wake_at = free_at;
    }
    struct dispatch_choice choice =
        dispatch_choose(model->dispatcher, &(struct dispatch_request){.node = &node, .now = model->now});
    HOLDS(model, (choice.assignment != NULL) == any_free); /* no slot is idle */
    HOLDS(model, (choice.stopped != NULL) == all_stopped);
    if (!choice.assignment) {
        HOLDS(model, choice.wake_at == wake_at);
        return;
    }
    int agent = choice.assignment->agent->index;
    struct expected *is = &model->expected[agent];
    HOLDS(model, can_take(model, agent)); /* no limit is passed, and no second probe goes out */
    is->running++;
    is->probing = is->open_until;
    model->flights[model->n_flights++] = (struct flight){
        agent, dispatch_take(model->dispatcher, &model->agents[agent], model->now), is->probing, false};
    model->tally->starts++;
    model->tally->probes += is->probing;
}

static void hit_rate_limit(struct model *model, struct flight flight) {
    struct expected *is = &model->expected[flight.agent];
    gint64 until = model->now + roll(model, 0, 10);
    dispatch_throttle(model->dispatcher, &model->agents[flight.agent], flight.ticket, until);
    is->paused_until = MAX(is->paused_until, until);
    if (flight.halved)
        return;
    model->tally->halvings += is->slots > 1;
    is->slots = MAX(is->slots / 2, 1);
    for (int i = 0; i < model->n_flights; i++)
        model->flights[i].halved |= model->flights[i].agent == flight.agent;
}

static void expect_crash(struct model *model, struct flight flight) {
    struct expected *is = &model->expected[flight.agent];
    if (++is->crashes >= model->fleet.breaker.failures && (flight.probe || !is->open_until))
        is->open_until = model->now + COOLDOWN;
    is->failed_probes += flight.probe;
    is->stopped |= is->failed_probes == PROBES;
}

static void expect_health(struct model *model, struct flight flight) {
    struct expected *is = &model->expected[flight.agent];
    bool grows = !flight.halved && is->slots < model->agents[flight.agent].slots;
    model->tally->recoveries += flight.probe;
    model->tally->regrowths += grows;
    is->slots += grows;
    is->crashes = is->failed_probes = is->open_until = 0;
}

static void end_an_attempt(struct model *model, struct hazards hazards) {
    int index = roll(model, 0, model->n_flights - 1);
    struct flight flight = model->flights[index];
    const struct agent *agent = &model->agents[flight.agent];
    struct expected *is = &model->expected[flight.agent];
    enum dispatch_outcome outcome = DISPATCH_NEITHER;
    model->flights[index] = model->flights[--model->n_flights];
    is->running--;
    is->probing &= !flight.probe;
    if (happens(model, hazards.rate_limit)) {
        hit_rate_limit(model, flight);
    } else if (happens(model, hazards.bad_key)) {
        dispatch_stop(model->dispatcher, agent, PROVIDER_AUTH, "no key");
        is->stopped = true;
    } else if (happens(model, hazards.crash)) {
        outcome = DISPATCH_CRASHED;
        expect_crash(model, flight);
    } else {
        outcome = happens(model, 50) ? DISPATCH_PASSED : DISPATCH_REFUSED;
        expect_health(model, flight);
    }
    dispatch_release(model->dispatcher, agent, flight.ticket, outcome, roll(model, 1, 100), model->now);
    struct agent_health standing = dispatch_health(model->dispatcher, agent);
    HOLDS(model, standing.slots == is->slots && standing.tripped == (is->open_until != 0));
    HOLDS(model, (standing.stop_message != NULL) == is->stopped);
    model->tally->stops += is->stopped;
}

static struct tally simulate(struct hazards hazards) {
    struct tally tally = {0};
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GPtrArray) agents = g_ptr_array_new();
        struct model model = {.seed = seed, .random = random, .now = 1, .tally = &tally};
        for (int i = 0; i < AGENTS; i++) {
            model.agents[i] = (struct agent){.index = i, .slots = roll(&model, 1, 8)};
            model.expected[i].slots = model.agents[i].slots;
            g_ptr_array_add(agents, &model.agents[i]);
        }
        model.fleet.agents = agents;
        model.fleet.routing = roll(&model, ROUTING_LEAST_LOADED, ROUTING_RANDOM);
        model.fleet.breaker = (struct breaker){true, roll(&model, 1, 3), COOLDOWN};
        model.most = roll(&model, 1, MAX_RUNNING);
        model.dispatcher = dispatch_new(&model.fleet, model.most, seed);
        for (int step = 0; step < STEPS; step++, model.now += roll(&model, 0, 3)) {
            if (model.n_flights && happens(&model, 35))
                end_an_attempt(&model, hazards);
            else
                offer_work(&model);
        }
        dispatch_free(model.dispatcher);
    }
    return tally;
}

TEST(passes_no_limit_and_leaves_no_slot_idle) {
    assert_true(simulate((struct hazards){0}).starts > SEEDS);
}

TEST(halves_once_for_a_burst_and_grows_back_one_by_one) {
    struct tally tally = simulate((struct hazards){.rate_limit = 20});
    assert_true(tally.halvings > SEEDS && tally.regrowths > SEEDS);
}

TEST(lets_one_probe_through_an_open_breaker) {
    struct tally tally = simulate((struct hazards){.crash = 60});
    assert_true(tally.probes > SEEDS && tally.recoveries > 0 && tally.stops > 0);
}

TEST(gives_a_stopped_agent_nothing_whatever_else_happens) {
    assert_true(simulate((struct hazards){.rate_limit = 15, .crash = 30, .bad_key = 5}).stops > SEEDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_no_limit_and_leaves_no_slot_idle),
        cmocka_unit_test(halves_once_for_a_burst_and_grows_back_one_by_one),
        cmocka_unit_test(lets_one_probe_through_an_open_breaker),
        cmocka_unit_test(gives_a_stopped_agent_nothing_whatever_else_happens),
    };
    return cmocka_run_group_tests_name("dispatch", tests, NULL, NULL);
}
