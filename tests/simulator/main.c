/* Drives the core through random runs, on a made-up clock, with cancellations, kills and resumes.
 * Usage: simulator FIRST_SEED COUNT. A run that breaks an invariant prints its seed, its plan and its
 * journal, and that seed alone repeats it exactly. */
#include "runner/core/growth.h"
#include "runner/core/planned.h"
#include "runner/core/resume.h"
#include "tests/simulator/jobs.h"
#include "tests/simulator/plans.h"
#include "verify/conclusion.h"

#include <stdio.h>
#include <string.h>

enum { MOST_RESUMES = 4, MOST_STEPS = 100000, REPEAT_EVERY = 10 };

/* An action that has yet to be answered. */
struct pending {
    struct action action;
    struct fake_job fake;
    gint64 due;
};

/* One process of the runner, from its start until it ends or is killed. */
struct runner {
    struct plan *plan;
    struct run_state *state;
    struct need_source needs;
    struct core_config config;
    struct fake_host host;
    struct core *core;
    GPtrArray *pending;
    gint64 now;
    gint64 kill_at, cancel_at; /* the seq after which each happens */
};

/* How often the runs got somewhere. One that stays 0 means that the simulation has stopped testing something.
 */
static struct coverage {
    const char *name;
    enum event_type type;
    const char *part;
    long count;
} coverage[] = {
    {"passes", EVENT_RUN_FINISHED, "\"passed\"", 0},
    {"cancellations", EVENT_RUN_FINISHED, "\"cancelled\"", 0},
    {"resumes", EVENT_RUN_RESUMED, "", 0},
    {"resumed checks", EVENT_ATTEMPT_RESUMED, "", 0},
    {"repairs", EVENT_ATTEMPT_STARTED, "\"repair\"", 0},
    {"cache hits", EVENT_ATTEMPT_STARTED, "\"cache\"", 0},
    {"revisions", EVENT_NODE_RESET, "Untidy", 0},
    {"spent budgets", EVENT_NODE_FINISHED, "BUDGET_EXCEEDED", 0},
    {"rechecks", EVENT_CHECK_FINISHED, "\"recheck\"", 0},
    {"bisections", EVENT_BISECTED, "", 0},
    {"conflicts in text", EVENT_CHECK_FINISHED, "conflicts with", 0},
    {"conflicts in checks", EVENT_CHECK_FINISHED, "\"owner\"", 0},
    {"merge attempts", EVENT_ATTEMPT_STARTED, "\"merge\"", 0},
    {"approvals", EVENT_APPROVAL_ANSWERED, "\"passed\"", 0},
    {"rejections", EVENT_NODE_RESET, "Not so", 0},
    {"waits", EVENT_RUN_FINISHED, "\"waiting\"", 0},
    {"branches", EVENT_BRANCH_MADE, "", 0},
    {"clean-ups", EVENT_NODE_FINISHED, "clean_up", 0},
    {"landings", EVENT_CHANGES_SETTLED, "\"landed\"", 0},
};

static bool is_dead(const struct runner *runner) {
    return runner->state->seq >= runner->kill_at;
}

/* After the kill, the core runs on to the end of its call, and none of that is saved. */
static void record_event(void *data, struct event *event) {
    struct runner *runner = data;
    event->seq = runner->state->seq + 1;
    event->time = runner->now;
    if (!is_dead(runner)) {
        world_append(runner->host.world, runner->plan, event);
        const GPtrArray *journal = world_journal(runner->host.world);
        for (struct coverage *each = coverage; each < coverage + G_N_ELEMENTS(coverage); each++)
            each->count += each->type == event->type && strstr(journal->pdata[journal->len - 1], each->part);
    }
    if (!state_apply(runner->state, event))
        world_fail(runner->host.world, "a %s event is out of order", event_type_name(event->type));
}

static void tell(struct runner *runner, struct core_input input) {
    core_apply(runner->core, runner->now, &input);
}

static void postpone(struct runner *runner, struct pending *pending) {
    pending->due = runner->now + (1 << g_rand_int_range(runner->host.random, 8, 24));
    g_ptr_array_add(runner->pending, pending);
}

static void require_room(const struct runner *runner) {
    int agents = 0, commands = 0;
    for (guint i = 0; i < runner->pending->len; i++) {
        const struct job *job = ((const struct pending *)runner->pending->pdata[i])->fake.job;
        agents += job && job->assignment;
        commands += job && job_is_attempt(job) && !(job->node->prompt && runner->config.agents_unmetered);
    }
    if (agents > runner->config.agents || commands > runner->config.jobs)
        world_fail(runner->host.world, "%d agents and %d metered nodes work at once", agents, commands);
}

static void take(struct runner *runner, struct action action) {
    if (action.kind == ACTION_STOP_JOBS)
        runner->host.stop_reason = action.reason;
    if (action.kind == ACTION_STOP_JOBS)
        runner->host.spares_clean_up = !action.is_final;
    if (action.kind == ACTION_STOP_JOBS || action.kind == ACTION_FORGET)
        return;
    if (runner->host.stop_reason &&
        (action.kind == ACTION_START_JOB ? !action.job->cleans_up
                                         : action.kind == ACTION_LAND || action.kind == ACTION_DELIVER))
        world_fail(runner->host.world, "work starts after a halt");
    if (action.kind == ACTION_START_JOB)
        world_start_job(runner->host.world, &runner->config, action.job);
    if (action.kind == ACTION_GROW) {
        g_autofree char *error = growth_apply(runner->plan, action.node, &runner->needs);
        tell(runner, (struct core_input){INPUT_GREW, .node = action.node, .grew.error = error});
        return;
    }
    postpone(runner, g_memdup2(&(struct pending){action, {.job = action.job}, 0}, sizeof(struct pending)));
    require_room(runner);
}

/* As if the user had edited a file meanwhile. */
static bool is_disturbed(const struct runner *runner) {
    return runner->host.failure_odds && one_in(runner->host.random, 4 * runner->host.failure_odds);
}

static void fit(struct runner *runner, const GPtrArray *changes) {
    g_autoptr(GArray) conflicts = world_fit(runner->host.world, changes);
    if (!conflicts->len && changes->len && runner->plan->land != LAND_BRANCHES && is_disturbed(runner)) {
        const struct change *change =
            changes->pdata[g_rand_int_range(runner->host.random, 0, (int)changes->len)];
        g_array_append_val(conflicts, ((struct conflict){change, change->node, NULL}));
    }
    tell(runner,
         (struct core_input){INPUT_FITTED, .fitted = {.conflicts = (struct conflict *)conflicts->data,
                                                      .n_conflicts = conflicts->len,
                                                      .mark.edited = is_disturbed(runner) ? runner->now : 0,
                                                      .tells_nodes_apart = true}});
}

static void land(struct runner *runner, const GPtrArray *changes) {
    struct landing_result result = {.is_outdated = is_disturbed(runner)};
    if (!result.is_outdated)
        world_land(runner->host.world, &runner->config, changes);
    tell(runner, (struct core_input){INPUT_LANDED, .landed = result});
}

static void deliver(struct runner *runner, const struct action *action) {
    bool is_refused = is_disturbed(runner);
    if (!is_refused)
        world_deliver(runner->host.world, &runner->config, action->changes);
    tell(runner, (struct core_input){INPUT_DELIVERED, .delivered = {action->node->id, "commit",
                                                                    is_refused ? "it is taken" : NULL}});
}

/* A person answers some of the open questions. */
static bool answer_questions(struct runner *runner, int odds) {
    bool has_any = false;
    for (guint i = 0; i < runner->state->nodes->len; i++) {
        const struct node_state *node = runner->state->nodes->pdata[i];
        if (!state_awaits_answer(node) || !one_in(runner->host.random, odds))
            continue;
        has_any = true;
        enum status status = one_in(runner->host.random, 5) ? STATUS_FAILED : STATUS_PASSED;
        record_event(runner, &(struct event){.type = EVENT_APPROVAL_ANSWERED,
                                             .node = node->id,
                                             .approval_answered = {node->approval.subject, status, "someone",
                                                                   "Not so."}});
    }
    return has_any;
}

static void answer(struct runner *runner, struct pending *pending) {
    const struct action *action = &pending->action;
    if (action->kind == ACTION_START_JOB && !fake_job_step(&pending->fake, &runner->host)) {
        postpone(runner, pending);
        return;
    }
    if (action->kind == ACTION_START_JOB) {
        tell(runner,
             (struct core_input){INPUT_JOB_DONE, .job = action->job, .job_done = pending->fake.result});
    } else if (action->kind == ACTION_LOOK_UP) {
        tell(runner, (struct core_input){INPUT_LOOKED_UP, .node = action->node,
                                         .looked_up.is_hit = one_in(runner->host.random, 2)});
    } else if (action->kind == ACTION_FIT) {
        fit(runner, action->changes);
    } else if (action->kind == ACTION_LAND) {
        land(runner, action->changes);
    } else {
        deliver(runner, action);
    }
    g_free(pending);
}

/* Moves the clock on to whatever happens next. */
static void wait_for_news(struct runner *runner) {
    struct pending *first = NULL;
    for (guint i = 0; i < runner->pending->len; i++)
        if (!first || ((struct pending *)runner->pending->pdata[i])->due < first->due)
            first = runner->pending->pdata[i];
    gint64 wake_time = core_wake_time(runner->core);
    if (!first && !wake_time)
        world_fail(runner->host.world, "the run waits for nothing");
    if (wake_time && (!first || wake_time < first->due)) {
        runner->now = MAX(runner->now, wake_time);
        return;
    }
    runner->now = first->due;
    g_ptr_array_remove(runner->pending, first);
    answer(runner, first);
}

/* Returns whether the run passed. */
static bool drive(struct runner *runner) {
    for (int steps = 0; !is_dead(runner); steps++) {
        struct action action;
        if (steps > MOST_STEPS)
            world_fail(runner->host.world, "the run does not end");
        if (core_next(runner->core, runner->now, &action)) {
            if (!is_dead(runner))
                take(runner, action);
        } else if (!is_dead(runner) && answer_questions(runner, 4)) {
            tell(runner, (struct core_input){.kind = INPUT_ANSWERED});
        } else if (core_is_done(runner->core) || is_dead(runner)) {
            break;
        } else if (runner->state->seq >= runner->cancel_at && !core_halt_reason(runner->core)) {
            tell(runner, (struct core_input){INPUT_HALT, .halt.reason = "cancelled"});
        } else {
            wait_for_news(runner);
        }
    }
    if (is_dead(runner))
        return false;
    if (runner->pending->len)
        world_fail(runner->host.world, "the run ends while work is under way");
    g_autofree char *why = NULL;
    bool is_halted = core_halt_reason(runner->core);
    enum status status = is_halted ? STATUS_CANCELLED : conclude_run(runner->plan, NULL, runner->state, &why);
    world_end_run(runner->host.world, &runner->config, is_halted, status == STATUS_PASSED);
    record_event(runner, &(struct event){.type = EVENT_RUN_FINISHED,
                                         .run_finished = {.status = status, .reason = why}});
    return status == STATUS_PASSED;
}

static void begin(struct runner *runner) {
    bool resumes = runner->state->seq;
    g_autoptr(json_t) request = json_object();
    answer_questions(runner, 1);
    record_event(runner, &(struct event){.type = resumes ? EVENT_RUN_RESUMED : EVENT_RUN_STARTED,
                                         .run_started = {"run", "plan", request}});
    if (resumes) {
        growth_restore(runner->plan, runner->state, NULL);
        resume_nodes(runner->plan, runner->state, NULL, NULL, runner->config.sink);
    } else {
        planned_record_growth(runner->plan, 0, runner->config.sink);
    }
}

/* Starts the run, or resumes it from the journal. Returns whether it passed. */
static bool run_once(struct world *world, const char *text, GRand *random, bool may_be_stopped) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct runner runner = {
        .plan =
            plan_load(&(struct plan_request){.path = "/nonexistent/plan.yaml", .text = text}, diagnostics),
        .state = state_new(),
        .pending = g_ptr_array_new()};
    if (!runner.plan)
        world_fail(world, "%s", diagnostics_render(diagnostics));
    const GPtrArray *journal = world_journal(world);
    for (guint i = 0; i < journal->len; i++)
        if (!state_apply_line(runner.state, journal->pdata[i], strlen(journal->pdata[i])))
            world_fail(world, "event %u does not read back", i + 1);
    runner.now = runner.state->updated + G_TIME_SPAN_SECOND;
    gint64 *stops[] = {&runner.kill_at, &runner.cancel_at};
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++)
        *stops[i] = may_be_stopped && one_in(random, 2 + 3 * (int)i)
                        ? runner.state->seq + g_rand_int_range(random, 1, 10 * runner.plan->n_nodes)
                        : G_MAXINT64;
    runner.needs.state = runner.state;
    runner.config = (struct core_config){.plan = runner.plan,
                                         .state = runner.state,
                                         .sink = {record_event, &runner},
                                         .needs = &runner.needs,
                                         .has_cache = runner.plan->has_inputs};
    runner.config.jobs = g_rand_int_range(random, 1, 5);
    runner.config.agents = g_rand_int_range(random, 1, 5);
    runner.config.agents_unmetered = one_in(random, 2);
    runner.config.fail_fast = one_in(random, 10);
    runner.config.seed = g_rand_int(random);
    runner.host = (struct fake_host){
        &runner.config, world, random, one_in(random, 4) ? 0 : g_rand_int_range(random, 3, 12), NULL, false};
    begin(&runner);
    runner.core = core_new(&runner.config);
    bool passed = drive(&runner);
    g_ptr_array_set_free_func(runner.pending, g_free);
    g_ptr_array_unref(runner.pending);
    core_free(runner.core);
    state_free(runner.state);
    plan_free(runner.plan);
    return passed;
}

/* Returns a hash of the journal. */
static guint simulate(guint32 seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree char *text = plans_random(random);
    struct world *world = world_new(seed, text);
    for (int resumes = 0; !run_once(world, text, random, resumes < MOST_RESUMES) && resumes < MOST_RESUMES;)
        resumes++;
    guint hash = 0;
    for (guint i = 0; i < world_journal(world)->len; i++)
        hash = hash * 31 + g_str_hash(world_journal(world)->pdata[i]);
    world_free(world);
    return hash;
}

int main(int argc, char **argv) {
    guint64 first = 0, count = 0;
    if (argc != 3 || !g_ascii_string_to_unsigned(argv[1], 10, 0, G_MAXINT32, &first, NULL) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT32, &count, NULL)) {
        g_printerr("usage: simulator FIRST_SEED COUNT\n");
        return 2;
    }
    for (guint32 seed = (guint32)first; seed < first + count; seed++) {
        guint hash = simulate(seed);
        if (seed % REPEAT_EVERY == 0 && simulate(seed) != hash) {
            g_printerr("seed %u: its run differs the second time\n", seed);
            return 1;
        }
    }
    bool is_covered = true;
    printf("simulated %lu runs:", count);
    for (const struct coverage *each = coverage; each < coverage + G_N_ELEMENTS(coverage); each++) {
        printf("%s %ld %s", each == coverage ? "" : ",", each->count, each->name);
        is_covered &= each->count > 0 || count < 1000;
    }
    printf("\n");
    return is_covered ? 0 : 1;
}
