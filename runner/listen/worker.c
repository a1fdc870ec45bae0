#include "runner/listen/worker.h"

#include "runner/http/http.h"
#include "runner/listen/board.h"
#include "runner/listen/job.h"
#include "runner/listen/move.h"
#include "runner/listen/result.h"
#include "spec/text/text.h"

#include <signal.h>

enum { RENEWALS_PER_TIMEOUT = 3, LINE_LIMIT = 400 };
/* How long before its claim expires a run is stopped: enough for its processes to end. */
#define STOP_MARGIN (5 * G_TIME_SPAN_SECOND)

/* The fact in hand. Times are monotonic. */
struct task {
    char *id;          /* NULL if there is none */
    gint64 claimed_at; /* when its latest claim was sent */
    gint64 tries;      /* that it may have */
    struct job *job;
    bool told_failure, is_refused; /* the bus will not take its result */
};

struct worker {
    const struct session *model;
    const struct bus_settings *settings;
    const char *root, *instance;
    struct bus *bus;
    struct board *board; /* NULL until the bus has answered */
    unsigned resets;
    gint64 register_at;
    struct task task;
    bool is_cut_off, is_leaving;
    int status;
};

G_GNUC_PRINTF(2, 3) static void say(const struct worker *worker, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *masked = mask_text(worker->model->mask, text);
    g_autofree char *line = text_one_line(masked ?: text, LINE_LIMIT);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, line);
    puts(printable->str);
    (void)fflush(stdout);
}

static void say_of_task(const struct worker *worker, const char *what, const char *detail) {
    say(worker, "%.12s %s%s%s", worker->task.id, what, detail ? ": " : "", detail ?: "");
}

static gint64 claim_timeout(const struct worker *worker) {
    return (gint64)(MIN(worker->bus->rules.claim_timeout, G_MAXINT32) * G_USEC_PER_SEC);
}

static gint64 renewal_time(const struct worker *worker) {
    return worker->task.claimed_at + claim_timeout(worker) / RENEWALS_PER_TIMEOUT;
}

/* Takes `payload`, which may be NULL. Any fact shows that its author is alive. */
static bool post(struct worker *worker, const char *type, json_t *payload, const char *ref,
                 const char *target, GError **error) {
    g_autoptr(json_t) owned = payload, refs = json_pack("{ss}", ref, target);
    g_autoptr(json_t) receipt = bus_publish(worker->bus, type, owned, refs, error);
    if (receipt)
        worker->register_at = g_get_monotonic_time() + worker->settings->ttl / 2;
    return receipt;
}

static json_t *list_of(struct strings strings) {
    json_t *list = json_array();
    for (int i = 0; i < strings.count; i++)
        json_array_append_new(list, json_string(strings.items[i]));
    return list;
}

static bool retract_registration(struct worker *worker, GError **error) {
    const struct fact *known = board_registration(worker->board);
    return !known || worker->bus->rules.protocol < 3 ||
           bus_state(worker->bus, known->id).state == FACT_DEAD ||
           post(worker, FACT_TOMBSTONE, NULL, "tombstones", known->id, error);
}

static bool enrol(struct worker *worker, GError **error) {
    const struct bus_settings *settings = worker->settings;
    g_autofree char *subject = g_strconcat("liveness:", worker->bus->author, NULL);
    json_t *publishes = list_of(settings->publishes);
    if (!settings->publishes.count)
        json_array_append_new(publishes, json_string(TYPE_PASSED));
    json_array_append_new(publishes, json_string(TYPE_FAILED));
    json_int_t seconds = (settings->ttl + G_USEC_PER_SEC - 1) / G_USEC_PER_SEC;
    json_t *payload =
        json_pack("{so so ss ss sI}", "interests", list_of(settings->interests), "publishes", publishes,
                  "runtime", "fleetrun", "instance", worker->instance, "ttl_sec", seconds);
    return post(worker, FACT_REGISTRY, payload, "subject", subject, error) &&
           retract_registration(worker, error);
}

static bool look(struct worker *worker, GError **error) {
    struct bus *bus = worker->bus;
    if (!bus_sync(bus, error))
        return false;
    if (worker->is_cut_off && worker->board)
        say(worker, "the bus is back");
    worker->is_cut_off = false;
    if (!worker->board || worker->resets != bus->resets) {
        if (worker->board)
            say(worker, "the bus was reset");
        else
            say(worker, "listening on %s (protocol %d.0) as %s", bus->url, bus->rules.protocol, bus->author);
        g_clear_pointer(&worker->board, board_free);
        worker->board = board_new(bus->log, worker->settings, bus->author);
        worker->resets = bus->resets;
        worker->register_at = 0;
    }
    board_catch_up(worker->board);
    return true;
}

static void drop_task(struct task *task) {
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
    if (!post(worker, FACT_CLAIM, NULL, "claim_of", worker->task.id, error))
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
    if (post(worker, type, json_incref(result), "parent", task->id, error)) {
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
    return post(worker, FACT_RESOLVE, payload, "resolves", id, error);
}

static bool release(struct worker *worker, bool counts, GError **error) {
    if (!post(worker, FACT_RELEASE, json_pack("{sb}", TRY_MARK, counts), "release_of", worker->task.id,
              error))
        return false;
    if (worker->task.job)
        say_of_task(worker, "released", NULL);
    drop_task(&worker->task);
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
    drop_task(&worker->task);
}

/* This and the next return whether to go on at once. */
static bool advance(struct worker *worker, GError **error) {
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
        job_stop(task->job);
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

static bool take_task(struct worker *worker, GError **error) {
    bool is_spent;
    double now = (double)g_get_real_time() / G_USEC_PER_SEC;
    const struct fact *fact = board_next(worker->board, worker->bus->rules, now, &is_spent);
    if (!fact)
        return false;
    gint64 tries = worker->settings->max_tries;
    if (is_spent && board_is_in_a_loop(worker->board, fact)) {
        say(worker,
            "%.12s is left open: it follows from %d results of this plan, so workers may be in a loop",
            fact->id, MOST_ROUNDS);
        return true;
    }
    if (is_spent && !job_has_passed(worker->model, worker->root, fact->id)) {
        say(worker, "%.12s is left open: it has had its %" G_GINT64_FORMAT " %s", fact->id, tries,
            tries == 1 ? "try" : "tries");
        return true;
    }
    worker->task =
        (struct task){g_strdup(fact->id), g_get_monotonic_time(), .tries = is_spent ? G_MAXINT64 : tries};
    return post(worker, FACT_CLAIM, json_pack("{sb}", TRY_MARK, true), "claim_of", fact->id, error);
}

static bool take_turn(struct worker *worker, GError **error) {
    if (!look(worker, error) || (g_get_monotonic_time() >= worker->register_at && !enrol(worker, error)))
        return false;
    return worker->task.id ? advance(worker, error) : !worker->is_leaving && take_task(worker, error);
}

static void note_failure(struct worker *worker, const GError *error) {
    bool is_lasting = error->code == BUS_REJECTED || error->code == BUS_NOT_A_BUS;
    if (is_lasting && !worker->register_at && !worker->resets) {
        worker->status = cli_fail(EXIT_FAULT, "%s", error->message);
        worker->is_leaving = true;
    } else if (!worker->is_cut_off) {
        say(worker, "waiting for the bus: %s", error->message);
    }
    worker->is_cut_off = true;
}

static gint64 time_to_rest(const struct worker *worker) {
    gint64 now = g_get_monotonic_time(), rest = worker->settings->poll;
    if (worker->task.id)
        rest = MIN(rest, renewal_time(worker) > now ? renewal_time(worker) - now
                                                    : claim_timeout(worker) / RENEWALS_PER_TIMEOUT / 4);
    return worker->register_at > now ? MIN(rest, worker->register_at - now) : rest;
}

static bool is_told_to_leave(const sigset_t *signals, gint64 rest) {
    const struct timespec time = {rest / G_USEC_PER_SEC, rest % G_USEC_PER_SEC * 1000};
    int signal = sigtimedwait(signals, NULL, &time);
    return signal > 0 && signal != SIGCHLD;
}

static bool is_done(const struct worker *worker) {
    const struct task *task = &worker->task;
    return worker->is_leaving && (!task->id || (worker->is_cut_off && work_of(task) != WORK_RUNNING));
}

int worker_serve(const struct session *model, const char *root, struct bus *bus) {
    g_autofree char *instance = g_uuid_string_random();
    struct worker worker = {model, &model->plan->fleet.bus, root, instance, .bus = bus};
    sigset_t signals = engine_stopping_signals();
    http_heed_signals(bus->http, &signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    while (!is_done(&worker)) {
        g_autoptr(GError) error = NULL;
        bool goes_on = take_turn(&worker, &error);
        if (error)
            note_failure(&worker, error);
        if (!is_told_to_leave(&signals, goes_on || is_done(&worker) ? 0 : time_to_rest(&worker)))
            continue;
        worker.is_leaving = true;
        if (worker.task.job)
            job_stop(worker.task.job);
    }
    drop_task(&worker.task);
    if (worker.board && !worker.is_cut_off && look(&worker, NULL))
        retract_registration(&worker, NULL);
    g_clear_pointer(&worker.board, board_free);
    return worker.status;
}
