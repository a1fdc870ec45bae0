#include "runner/listen/worker.h"

#include "runner/http/http.h"
#include "runner/listen/task.h"
#include "runner/process/signals.h"
#include "spec/text/text.h"

#include <signal.h>

enum { LINE_LIMIT = 400 };

void worker_say(const struct worker *worker, const char *format, ...) {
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

/* Any fact shows that its author is alive. */
bool worker_post(struct worker *worker, const char *type, json_t *payload, const char *ref,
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
           worker_post(worker, FACT_TOMBSTONE, NULL, "tombstones", known->id, error);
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
    return worker_post(worker, FACT_REGISTRY, payload, "subject", subject, error) &&
           retract_registration(worker, error);
}

static bool look(struct worker *worker, GError **error) {
    struct bus *bus = worker->bus;
    if (!bus_sync(bus, error))
        return false;
    if (worker->is_cut_off && worker->board)
        worker_say(worker, "the bus is back");
    worker->is_cut_off = false;
    if (!worker->board || worker->resets != bus->resets) {
        if (worker->board)
            worker_say(worker, "the bus was reset");
        else
            worker_say(worker, "listening on %s (protocol %d.0) as %s", bus->url, bus->rules.protocol,
                       bus->author);
        g_clear_pointer(&worker->board, board_free);
        worker->board = board_new(bus->log, worker->settings, bus->author);
        worker->resets = bus->resets;
        worker->register_at = 0;
    }
    board_catch_up(worker->board);
    return true;
}

static bool take_turn(struct worker *worker, GError **error) {
    if (!look(worker, error) || (g_get_monotonic_time() >= worker->register_at && !enrol(worker, error)))
        return false;
    return worker->task.id ? task_advance(worker, error) : !worker->is_leaving && task_take(worker, error);
}

static void note_failure(struct worker *worker, const GError *error) {
    bool is_lasting = error->code == BUS_REJECTED || error->code == BUS_NOT_A_BUS;
    if (is_lasting && !worker->register_at && !worker->resets) {
        worker->status = cli_fail(EXIT_FAULT, "%s", error->message);
        worker->is_leaving = true;
    } else if (!worker->is_cut_off) {
        worker_say(worker, "waiting for the bus: %s", error->message);
    }
    worker->is_cut_off = true;
}

static gint64 time_to_rest(const struct worker *worker) {
    gint64 now = g_get_monotonic_time(), rest = worker->settings->poll;
    if (worker->task.id)
        rest = MIN(rest, task_time_to_renewal(worker, now));
    return worker->register_at > now ? MIN(rest, worker->register_at - now) : rest;
}

/* The signal that tells it to leave, or 0. */
static int rest_for(const sigset_t *signals, gint64 rest) {
    const struct timespec time = {rest / G_USEC_PER_SEC, rest % G_USEC_PER_SEC * 1000};
    int signal = sigtimedwait(signals, NULL, &time);
    return signal > 0 && signal != SIGCHLD ? signal : 0;
}

static bool is_done(const struct worker *worker) {
    const struct task *task = &worker->task;
    return worker->is_leaving && (!task->id || (worker->is_cut_off && !task_is_running(task)));
}

int worker_serve(const struct session *model, const char *root, struct bus *bus) {
    g_autofree char *instance = g_uuid_string_random();
    struct worker worker = {model, &model->plan->fleet.bus, root, instance, .bus = bus};
    sigset_t signals = signals_stopping();
    http_heed_signals(bus->http, &signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    while (!is_done(&worker)) {
        g_autoptr(GError) error = NULL;
        bool goes_on = take_turn(&worker, &error);
        if (error)
            note_failure(&worker, error);
        int signal = rest_for(&signals, goes_on || is_done(&worker) ? 0 : time_to_rest(&worker));
        if (!signal)
            continue;
        worker.is_leaving = true;
        if (worker.task.job)
            job_stop(worker.task.job, signal);
    }
    task_drop(&worker.task);
    if (worker.board && !worker.is_cut_off && look(&worker, NULL))
        retract_registration(&worker, NULL);
    g_clear_pointer(&worker.board, board_free);
    return worker.status;
}
