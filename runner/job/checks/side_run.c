#include "runner/job/checks/side_run.h"

#include "runner/job/checkout.h"

enum stage { OPENING, SETTING_UP, CHECKING, CLOSING, OVER };

struct whole {
    struct side_run shown; /* first, so that it leads here */
    struct execution *parent, *child;
    struct job job;
    struct series_request request;
    struct checkout *checkout;
    struct due_check setup;
    enum stage stage;
};

static void advance(void *data);

static void run_series(struct whole *run, struct due_checks checks) {
    struct series_request request = run->request;
    request.checks = checks;
    request.outcomes = run->shown.outcomes;
    request.arena = run->parent->arena;
    request.done = advance;
    request.data = run;
    series_run(run->child, request);
}

static void check(struct whole *run) {
    GPtrArray *outcomes = run->shown.outcomes;
    const struct check_outcome *setup = outcomes->len ? g_ptr_array_steal_index(outcomes, 0) : NULL;
    bool is_set_up = !setup || !setup->verdict.clause;
    for (int i = 0; !is_set_up && i < run->request.checks.count; i++) {
        struct check_outcome *outcome =
            outcome_new(run->parent->arena, &run->request.checks.items[i], setup->name);
        outcome->verdict =
            (struct verdict){CLAUSE_BROKEN, g_strdup_printf("its `setup` %s", setup->verdict.message),
                             g_strdup(setup->verdict.evidence), setup->verdict.digest};
        g_ptr_array_add(outcomes, outcome);
    }
    run_series(run, is_set_up ? run->request.checks : (struct due_checks){0});
}

static void finish(struct whole *run) {
    struct problem problem = run->child->result.problem;
    problem.message = arena_string(run->parent->arena, problem.message);
    run->shown.problem = problem;
    g_clear_pointer(&run->child, execution_end_child);
    run->request.done(run->request.data);
}

static void advance(void *data) {
    struct whole *run = data;
    const struct checks *setup = &run->job.node->setup;
    run->stage = run->child->result.problem.code ? MAX(run->stage + 1, CLOSING) : run->stage + 1;
    if (run->stage == SETTING_UP && setup->count)
        run->setup = series_due(run->parent, setup->items, 0);
    if (run->stage == SETTING_UP)
        run_series(run, (struct due_checks){&run->setup, setup->count});
    else if (run->stage == CHECKING)
        check(run);
    else if (run->stage == CLOSING && run->checkout)
        checkout_close(run->checkout);
    else
        finish(run);
}

static GPtrArray *keep_list(struct execution *execution, GPtrArray *list) {
    return arena_adopt(execution->arena, list, (GDestroyNotify)g_ptr_array_unref);
}

struct side_run *side_run_start(struct execution *execution, struct side_request request) {
    struct whole *run = ARENA_NEW(execution->arena, struct whole, 1);
    *run = (struct whole){.shown.outcomes = keep_list(execution, g_ptr_array_new()),
                          .parent = execution,
                          .job = *execution->job,
                          .request = request.series};
    run->job.layers = keep_list(execution, request.layers);
    run->job.probe.absent = keep_list(execution, request.absent);
    run->job.batch = 0;
    run->child = execution_new_child(execution, &run->job);
    execution_drive(run->child, advance, run);
    run->checkout = checkout_new(run->child);
    if (run->checkout)
        checkout_open_aside(run->checkout);
    else
        g_idle_add_once(advance, run);
    return &run->shown;
}

void side_run_stop(struct side_run *run) {
    execution_stop(((struct whole *)run)->child, "it was no longer wanted", PROCESS_GRACE);
}

gint64 side_run_last_heard(const struct side_run *run) {
    return execution_last_heard(((const struct whole *)run)->child);
}
