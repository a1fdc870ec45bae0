#include "runner/listen/task.h"

#include "runner/listen/move.h"
#include "runner/listen/result.h"

enum { RENEWALS_PER_TIMEOUT = 3 };
/* How long before its claim expires a run is stopped: enough for its processes to end. */
#define STOP_MARGIN (5 * G_TIME_SPAN_SECOND)

static void say_of_task(const struct worker *worker, const char *what, const char *detail) {
    worker_say(worker, "%.12s %s%s%s", worker->task.id, what, detail ? ": " : "", detail ?: "");
}

static gint64 claim_timeout(const struct worker *worker) {
    return (gint64)(MIN(worker->bus->rules.claim_timeout, G_MAXINT32) * G_USEC_PER_SEC);
}

static gint64 renewal_time(const struct worker *worker) {
    return worker->task.claimed_at + claim_timeout(worker) / RENEWALS_PER_TIMEOUT;
}

gint64 task_time_to_renewal(const struct worker *worker, gint64 now) {
    return renewal_time(worker) > now ? renewal_time(worker) - now
                                      : claim_timeout(worker) / RENEWALS_PER_TIMEOUT / 4;
}

void task_drop(struct task *task) {
    g_clear_pointer(&task->job, job_free);
    g_free(task->id);
    *task = (struct task){0};
}

static enum work work_of(const struct task *task) {
    const json_t *result = task->job ? job_result(task->job, false) : NULL;
    if (!result)
        return task->job ? WORK_RUNNING : WORK_NOT_BEGUN;
    if (task->is_refused)
        return WORK_FAILED;
    return result_passed(result) ? WORK_PASSED : job_was_stopped(task->job) ? WORK_STOPPED : WORK_FAILED;
}

bool task_is_running(const struct task *task) {
    return work_of(task) == WORK_RUNNING;
}

static struct situation survey(const struct worker *worker) {
    const struct task *task = &worker->task;
    struct lifecycle life = bus_state(worker->bus, task->id);
    bool is_over =
        !bus_log_find(worker->bus->log, task->id) || life.state == FACT_RESOLVED || life.state == FACT_DEAD;
    return (struct situation){
        .work = work_of(task),
        .is_over = is_over,
        .is_ours = !is_over && lifecycle_is(life, FACT_CLAIMED, worker->bus->author) &&
                   board_has_tried(worker->board, task->id),
        .may_begin = !worker->is_leaving && board_earlier_tries(worker->board, task->id) < task->tries,
        .has_result = board_result(worker->board, task->id),
        .told_failure = task->told_failure || task->is_refused,
        .renewal_due = g_get_monotonic_time() >= renewal_time(worker),
    };
}

static void extend_lease(const struct worker *worker) {
    gint64 timeout = claim_timeout(worker), margin = MIN(timeout / RENEWALS_PER_TIMEOUT / 2, STOP_MARGIN);
    job_stop_at(worker->task.job, worker->task.claimed_at + timeout - margin);
}

static void start(struct worker *worker) {
    struct task *task = &worker->task;
    const struct fact *fact = bus_log_find(worker->bus->log, task->id);
    say_of_task(worker, "claimed", fact->type);
    task->job = job_start(worker->model, worker->root, fact->json);
    extend_lease(worker);
}

static bool renew(struct worker *worker, GError **error) {
    gint64 now = g_get_monotonic_time();
    if (!worker_post(worker, FACT_CLAIM, NULL, "claim_of", worker->task.id, error))
        return false;
    worker->task.claimed_at = now;
    return true;
}

static bool publish(struct worker *worker, GError **error) {
    struct task *task = &worker->task;
    json_t *result = job_result(task->job, false);
    bool passed = result_passed(result);
    json_object_set_new(result, "try", json_integer(board_earlier_tries(worker->board, task->id) + 1));
    const char *type = passed ? board_result_type(worker->settings) : TYPE_FAILED;
    if (worker_post(worker, type, json_incref(result), "parent", task->id, error)) {
        say_of_task(worker, passed ? "passed" : "failed",
                    json_text(result, "run") ?: json_text(result, "message"));
        task->told_failure = !passed;
        return true;
    }
    task->is_refused = g_error_matches(*error, BUS_ERROR, BUS_REJECTED);
    if (task->is_refused) {
        say_of_task(worker, "failed, as the bus refuses its result", (*error)->message);
        g_clear_error(error);
    }
    return task->is_refused;
}

static bool resolve(struct worker *worker, GError **error) {
    const char *id = worker->task.id;
    json_t *payload = json_pack("{s[s]}", "output_ids", board_result(worker->board, id)->id);
    return worker_post(worker, FACT_RESOLVE, payload, "resolves", id, error);
}

static bool release(struct worker *worker, bool counts, GError **error) {
    if (!worker_post(worker, FACT_RELEASE, json_pack("{sb}", TRY_MARK, counts), "release_of", worker->task.id,
                     error))
        return false;
    if (worker->task.job)
        say_of_task(worker, "released", NULL);
    task_drop(&worker->task);
    return true;
}

/* A plan that was broken while we listened, or an agent with no key, would use up the tries of every fact. */
static bool leaves_over_own_fault(struct worker *worker) {
    const json_t *result = job_result(worker->task.job, false);
    const char *lasting = result_lasting_fault(result);
    if (lasting)
        worker->status =
            cli_fail(EXIT_FAULT, "%s" HINT "mend that and listen again; the fact lost no try", lasting);
    else if (!json_text(result, "run") && !job_plan_loads(worker->model))
        worker->status = EXIT_USAGE;
    worker->is_leaving |= worker->status != EXIT_PASSED;
    return worker->status != EXIT_PASSED;
}

static void forget(struct worker *worker) {
    if (lifecycle_is(bus_state(worker->bus, worker->task.id), FACT_RESOLVED, worker->bus->author))
        say_of_task(worker, "resolved", NULL);
    task_drop(&worker->task);
}

bool task_advance(struct worker *worker, GError **error) {
    struct task *task = &worker->task;
    struct situation now = survey(worker);
    if (now.work == WORK_RUNNING && now.is_ours)
        extend_lease(worker);
    switch (move_next(now)) {
    case MOVE_WAIT:
        return false;
    case MOVE_START:
        start(worker);
        return false;
    case MOVE_RENEW:
        /* Not at once again, or a bus that answers slowly would be flooded. */
        return renew(worker, error) && g_get_monotonic_time() < renewal_time(worker);
    case MOVE_STOP:
        if (!job_was_stopped(task->job))
            say_of_task(worker, "is no longer ours", "stopping its run");
        job_stop(task->job, SIGTERM);
        return false;
    case MOVE_PUBLISH:
        return leaves_over_own_fault(worker) ? release(worker, false, error) : publish(worker, error);
    case MOVE_RESOLVE:
        return resolve(worker, error);
    case MOVE_GIVE_UP:
        return release(worker, true, error);
    case MOVE_HAND_BACK:
        return release(worker, false, error);
    case MOVE_FORGET:
        forget(worker);
    }
    return true;
}

bool task_take(struct worker *worker, GError **error) {
    bool is_spent;
    const struct fact *fact = board_next(worker->board, worker->bus->rules, bus_now(), &is_spent);
    if (!fact)
        return false;
    gint64 tries = worker->settings->max_tries;
    if (is_spent && board_is_in_a_loop(worker->board, fact)) {
        worker_say(worker,
                   "%.12s is left open: it follows from %d results of this plan, so workers may be in a loop",
                   fact->id, MAX_ROUNDS);
        return true;
    }
    if (is_spent && !job_has_passed(worker->model, worker->root, fact->id)) {
        worker_say(worker, "%.12s is left open: it has had its %" G_GINT64_FORMAT " %s", fact->id, tries,
                   tries == 1 ? "try" : "tries");
        return true;
    }
    worker->task =
        (struct task){g_strdup(fact->id), g_get_monotonic_time(), .tries = is_spent ? G_MAXINT64 : tries};
    return worker_post(worker, FACT_CLAIM, json_pack("{sb}", TRY_MARK, true), "claim_of", fact->id, error);
}
