/* Drives the scheduler over random graphs, and holds each decision against a model that works everything
 * out the slow, plain way. A failure names its seed. */
#include "tests/unit/unit.h"

#include "runner/core/schedule.h"

enum { MAX_TASKS = 40, SEEDS = 1000, THINGS = 4 };

enum fate { WAITING, RUNNING, PAUSED, PASSED, KEPT, FAILED, SKIPPED, CANCELLED };

/* The chance, in per cent, of each thing that may happen at a step. */
struct hazards {
    int failure, pause, halt;
    int done;      /* that a task whose needs are all done is so too, from the start */
    int claim;     /* that a task lays claim to each of the things that two cannot share */
    int unmetered; /* that a task takes no slot, from the start or after a pause */
};

struct model {
    guint32 seed;
    GRand *random;
    struct schedule_graph graph;
    struct schedule_task tasks[MAX_TASKS];
    int needs[MAX_TASKS][MAX_TASKS], order[MAX_TASKS];
    gint64 path[MAX_TASKS];
    enum fate fates[MAX_TASKS];
    unsigned claims[MAX_TASKS]; /* a bit for each thing */
    bool started[MAX_TASKS];
    bool halted;
};

#define HOLDS(model, condition) EXPECT(condition, "seed %u: %s", (model)->seed, #condition)

static int roll(const struct model *model, int least, int most) {
    return g_rand_int_range(model->random, least, most + 1);
}

static bool happens(const struct model *model, int per_cent) {
    return roll(model, 1, 100) <= per_cent;
}

/* Tasks are shuffled, so that an index says nothing of a task's place in the graph. */
static void make_graph(struct model *model) {
    int n_tasks = roll(model, 1, MAX_TASKS), density = roll(model, 0, 30), longest = roll(model, 1, 20);
    for (int i = 0; i < n_tasks; i++) {
        int other = roll(model, 0, i);
        model->order[i] = model->order[other];
        model->order[other] = i;
    }
    for (int i = 0; i < n_tasks; i++) {
        int task = model->order[i], n_needs = 0;
        for (int j = 0; j < i; j++)
            if (happens(model, density))
                model->needs[task][n_needs++] = model->order[j];
        model->tasks[task] = (struct schedule_task){
            .needs = model->needs[task], .n_needs = n_needs, .duration = roll(model, 1, longest)};
        model->path[task] = model->tasks[task].duration;
    }
    model->graph = (struct schedule_graph){
        .tasks = model->tasks, .order = model->order, .n_tasks = n_tasks, .jobs = roll(model, 1, 8)};
}

static void mark_done(struct model *model, int per_cent) {
    for (int i = 0; i < model->graph.n_tasks; i++) {
        struct schedule_task *task = &model->tasks[model->order[i]];
        task->done = happens(model, per_cent);
        for (int j = 0; j < task->n_needs; j++)
            task->done &= model->tasks[task->needs[j]].done;
        if (task->done)
            model->fates[model->order[i]] = KEPT;
    }
}

static bool claims_collide(const void *data, int a, int b) {
    const struct model *model = data;
    HOLDS(model, a != b && model->tasks[a].is_exclusive && model->tasks[b].is_exclusive);
    return model->claims[a] & model->claims[b];
}

static void lay_claims(struct model *model, int per_cent) {
    for (int task = 0; task < model->graph.n_tasks; task++) {
        for (int thing = 0; thing < THINGS; thing++)
            model->claims[task] |= (unsigned)happens(model, per_cent) << thing;
        model->tasks[task].is_exclusive = model->claims[task];
    }
    model->graph.collide = claims_collide;
    model->graph.data = model;
}

static void measure_paths(struct model *model) {
    for (int round = 0; round < model->graph.n_tasks; round++) {
        for (int task = 0; task < model->graph.n_tasks; task++) {
            for (int i = 0; i < model->tasks[task].n_needs; i++) {
                int need = model->needs[task][i];
                model->path[need] = MAX(model->path[need], model->tasks[need].duration + model->path[task]);
            }
        }
    }
}

static int count(const struct model *model, enum fate fate) {
    int total = 0;
    for (int task = 0; task < model->graph.n_tasks; task++)
        total += model->fates[task] == fate;
    return total;
}

static int slots_taken(const struct model *model) {
    int total = 0;
    for (int task = 0; task < model->graph.n_tasks; task++)
        total += model->fates[task] == RUNNING && !model->tasks[task].unmetered;
    return total;
}

/* What is due to become of a task now, slots aside. */
static enum schedule_action due(const struct model *model, int task) {
    bool blocked = false;
    if (model->fates[task] != WAITING)
        return SCHEDULE_WAIT;
    for (int i = 0; i < model->tasks[task].n_needs; i++) {
        enum fate need = model->fates[model->needs[task][i]];
        if (need < PASSED)
            return SCHEDULE_WAIT;
        blocked |= need == FAILED || need == SKIPPED;
    }
    if (blocked)
        return SCHEDULE_SKIP;
    return model->halted ? SCHEDULE_CANCEL : SCHEDULE_START;
}

/* Whether it collides with a task that has started and not ended, be that running, paused or woken. */
static bool awaits_turn(const struct model *model, int task) {
    for (int other = 0; other < model->graph.n_tasks; other++)
        if (other != task && model->started[other] && model->fates[other] < PASSED &&
            model->claims[other] & model->claims[task])
            return true;
    return false;
}

/* The task with the longest path of those that are due for `action` and wait for no turn, or -1.
 * Metered and unmetered tasks queue apart. */
static int first_due(const struct model *model, enum schedule_action action, bool unmetered) {
    int first = -1;
    for (int task = 0; task < model->graph.n_tasks; task++)
        if (due(model, task) == action && model->tasks[task].unmetered == unmetered &&
            (action == SCHEDULE_SKIP || !awaits_turn(model, task)) &&
            (first < 0 || model->path[task] > model->path[first]))
            first = task;
    return first;
}

static void take_decisions(struct model *model, struct schedule *schedule) {
    static const enum fate fates[] = {
        [SCHEDULE_START] = RUNNING, [SCHEDULE_SKIP] = SKIPPED, [SCHEDULE_CANCEL] = CANCELLED};
    for (struct schedule_decision next; (next = schedule_next(schedule)).action != SCHEDULE_WAIT;) {
        /* Each task is decided once, after its needs, and is skipped only below a failure. */
        HOLDS(model, next.action == due(model, next.task));
        /* The longest path goes first, but never out of turn. */
        HOLDS(model, next.action != SCHEDULE_START ||
                         next.task == first_due(model, SCHEDULE_START, model->tasks[next.task].unmetered));
        model->fates[next.task] = fates[next.action];
        model->started[next.task] |= next.action == SCHEDULE_START;
        HOLDS(model, slots_taken(model) <= model->graph.jobs);
    }
    /* No slot is idle while a task is ready, and nothing else waits for a slot. */
    HOLDS(model, slots_taken(model) == model->graph.jobs || first_due(model, SCHEDULE_START, false) < 0);
    HOLDS(model, first_due(model, SCHEDULE_START, true) < 0);
    for (int unmetered = 0; unmetered <= 1; unmetered++)
        HOLDS(model, first_due(model, SCHEDULE_SKIP, unmetered) < 0 &&
                         first_due(model, SCHEDULE_CANCEL, unmetered) < 0);
}

/* Ends, pauses or wakes one of the tasks that are under way, if there is one. */
static void move_a_task(struct model *model, struct schedule *schedule, struct hazards hazards) {
    if (count(model, RUNNING) + count(model, PAUSED) == 0)
        return;
    int task;
    do
        task = roll(model, 0, model->graph.n_tasks - 1);
    while (model->fates[task] != RUNNING && model->fates[task] != PAUSED);

    if (model->fates[task] == PAUSED) {
        model->fates[task] = WAITING;
        schedule_wake(schedule, task);
    } else if (happens(model, hazards.pause)) {
        model->fates[task] = PAUSED;
        schedule_pause(schedule, task);
        if (happens(model, hazards.unmetered)) {
            model->tasks[task].unmetered = true;
            schedule_unmeter(schedule, task);
        }
    } else if (model->halted && happens(model, 50)) {
        model->fates[task] = CANCELLED;
        schedule_finish(schedule, task, SCHEDULE_CANCELLED);
    } else {
        model->fates[task] = happens(model, hazards.failure) ? FAILED : PASSED;
        schedule_finish(schedule, task, model->fates[task] == FAILED ? SCHEDULE_FAILED : SCHEDULE_SATISFIED);
    }
}

/* Returns how many tasks, over all seeds, came to `fate`. */
static int simulate(struct hazards hazards, enum fate fate) {
    int total = 0;
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct model model = {.seed = seed, .random = random};
        make_graph(&model);
        mark_done(&model, hazards.done);
        lay_claims(&model, hazards.claim);
        for (int task = 0; task < model.graph.n_tasks; task++)
            model.tasks[task].unmetered = happens(&model, hazards.unmetered);
        measure_paths(&model);
        struct schedule *schedule = schedule_new(&model.graph);
        take_decisions(&model, schedule);
        while (count(&model, RUNNING) + count(&model, PAUSED) > 0) {
            HOLDS(&model, !schedule_done(schedule));
            for (int moves = roll(&model, 1, 3); moves > 0; moves--)
                move_a_task(&model, schedule, hazards);
            if (happens(&model, hazards.halt)) {
                model.halted = true;
                schedule_halt(schedule, true);
            }
            take_decisions(&model, schedule);
        }
        HOLDS(&model, schedule_done(schedule) && count(&model, WAITING) == 0);
        total += count(&model, fate);
        schedule_free(schedule);
    }
    return total;
}

TEST(keeps_order_limit_and_priority_with_no_idle_slot) {
    assert_true(simulate((struct hazards){0}, PASSED) > SEEDS);
}

TEST(skips_only_what_descends_from_a_failure) {
    assert_true(simulate((struct hazards){.failure = 15}, SKIPPED) > SEEDS);
}

TEST(lends_out_the_slot_of_a_paused_task) {
    assert_true(simulate((struct hazards){.failure = 5, .pause = 30}, PASSED) > SEEDS);
}

TEST(starts_nothing_once_halted) {
    assert_true(simulate((struct hazards){.failure = 5, .pause = 10, .halt = 15}, CANCELLED) > SEEDS);
}

TEST(goes_on_from_tasks_that_are_done_already) {
    assert_true(simulate((struct hazards){.failure = 5, .pause = 10, .halt = 5, .done = 70}, KEPT) > SEEDS);
}

TEST(starts_nothing_when_all_is_done_already) {
    assert_int_equal(simulate((struct hazards){.done = 100}, PASSED), 0);
}

TEST(lets_tasks_that_collide_take_turns_while_others_use_the_slots) {
    assert_true(simulate((struct hazards){.claim = 25}, PASSED) > SEEDS);
}

TEST(runs_one_at_a_time_when_all_collide) {
    assert_true(simulate((struct hazards){.claim = 100}, PASSED) > SEEDS);
}

TEST(keeps_a_turn_through_a_pause_and_passes_it_on_after_a_failure) {
    assert_true(simulate((struct hazards){.failure = 15, .pause = 30, .done = 20, .claim = 25}, FAILED) >
                SEEDS);
}

TEST(cancels_tasks_that_wait_for_a_turn) {
    assert_true(simulate((struct hazards){.pause = 20, .halt = 15, .claim = 40}, CANCELLED) > SEEDS);
}

TEST(starts_unmetered_tasks_at_once_and_leaves_the_slots_to_others) {
    assert_true(simulate((struct hazards){.failure = 5, .pause = 30, .unmetered = 40}, PASSED) > SEEDS);
}

TEST(holds_unmetered_tasks_to_turns_and_halts) {
    assert_true(simulate((struct hazards){.pause = 20, .halt = 10, .claim = 25, .unmetered = 60}, CANCELLED) >
                SEEDS);
}

TEST(skips_down_a_very_long_chain) {
    enum { LENGTH = 200 * 1000 };
    g_autofree int *order = g_new(int, LENGTH);
    g_autofree struct schedule_task *tasks = g_new(struct schedule_task, LENGTH);
    for (int i = 0; i < LENGTH; i++) {
        order[i] = i;
        tasks[i] = (struct schedule_task){.needs = i ? &order[i - 1] : NULL, .n_needs = i > 0, .duration = 1};
    }
    struct schedule *schedule =
        schedule_new(&(struct schedule_graph){.tasks = tasks, .order = order, .n_tasks = LENGTH, .jobs = 1});
    assert_int_equal(schedule_next(schedule).action, SCHEDULE_START);
    schedule_finish(schedule, 0, SCHEDULE_FAILED);
    for (int i = 1; i < LENGTH; i++) {
        struct schedule_decision next = schedule_next(schedule);
        EXPECT(next.action == SCHEDULE_SKIP && next.task == i, "task %d was not skipped", i);
    }
    assert_true(schedule_done(schedule));
    schedule_free(schedule);
}

TEST(ends_a_wait_for_a_task_that_comes_to_need_the_waiter) {
    struct schedule_task tasks[] = {{.duration = 2}, {.duration = 1}};
    struct schedule_graph graph = {tasks, (int[]){0, 1}, 2, 1, NULL, NULL};
    struct schedule *schedule = schedule_new(&graph);
    assert_int_equal(schedule_next(schedule).task, 0);
    assert_true(schedule_await(schedule, 0, 1));
    assert_int_equal(schedule_next(schedule).task, 1);
    schedule_pause(schedule, 1);
    schedule_reopen(schedule, 1);
    tasks[1] = (struct schedule_task){.needs = (int[]){0}, .n_needs = 1, .duration = 1};
    schedule_grow(schedule, &graph);
    assert_int_equal(schedule_next(schedule).task, 0);
    assert_false(schedule_await(schedule, 0, 1));
    schedule_free(schedule);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_order_limit_and_priority_with_no_idle_slot),
        cmocka_unit_test(skips_only_what_descends_from_a_failure),
        cmocka_unit_test(lends_out_the_slot_of_a_paused_task),
        cmocka_unit_test(starts_nothing_once_halted),
        cmocka_unit_test(goes_on_from_tasks_that_are_done_already),
        cmocka_unit_test(starts_nothing_when_all_is_done_already),
        cmocka_unit_test(lets_tasks_that_collide_take_turns_while_others_use_the_slots),
        cmocka_unit_test(runs_one_at_a_time_when_all_collide),
        cmocka_unit_test(keeps_a_turn_through_a_pause_and_passes_it_on_after_a_failure),
        cmocka_unit_test(cancels_tasks_that_wait_for_a_turn),
        cmocka_unit_test(starts_unmetered_tasks_at_once_and_leaves_the_slots_to_others),
        cmocka_unit_test(holds_unmetered_tasks_to_turns_and_halts),
        cmocka_unit_test(ends_a_wait_for_a_task_that_comes_to_need_the_waiter),
        cmocka_unit_test(skips_down_a_very_long_chain),
    };
    return cmocka_run_group_tests_name("schedule", tests, NULL, NULL);
}
