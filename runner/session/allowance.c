#include "runner/session/allowance.h"

#include "runner/process/signals.h"
#include "runner/store/files.h"

#include <sys/file.h>

#define GRANT "grant.json"
static const double least_cost = 1e-6;
static const struct timespec poll_interval = {.tv_nsec = 50L * 1000 * 1000};

/* Keeps other runs from drawing on the sum until the result is closed. -1 on an error. */
static int lock_sum(const char *root, GError **error) {
    g_autofree char *path = g_build_filename(root, STORE_FOLDER, "allowance.lock", NULL);
    g_auto(Descriptor) fd = files_create(path, O_RDWR, error);
    if (fd < 0 || flock(fd, LOCK_EX) == 0)
        return g_steal_fd(&fd);
    fail_errno(error, "cannot lock %s", path);
    return -1;
}

static bool note_grant(const struct run_folder *folder, struct budget cap, GError **error) {
    g_autofree char *path = g_build_filename(folder->path, GRANT, NULL);
    g_autoptr(json_t) granted = budget_encode(cap) ?: json_object();
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, granted);
    return g_file_set_contents(path, text->str, (gssize)text->len, error);
}

/* Sets *holds if it is under way, and may yet give some of that back. */
static struct budget taken_by(const struct run_folder *folder, bool *holds) {
    g_autofree char *path = g_build_filename(folder->path, GRANT, NULL), *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return (struct budget){0};
    g_autoptr(json_t) noted = json_parse(text, size, NULL);
    struct budget granted = budget_decode(noted);
    bool live = store_runner(folder);
    *holds = live && (granted.cost > 0 || granted.tokens);
    g_autoptr(Recorder) recorder = recorder_open(folder->journal, JOURNAL_READ, NULL);
    if (!recorder)
        return granted;
    state_interrupt(recorder->state); /* which charges the attempts that are still open */
    struct budget charged = recorder->state->charged;
    return live ? (struct budget){MAX(granted.cost, charged.cost), MAX(granted.tokens, charged.tokens)}
                : charged;
}

/* Leaves out the run `except`, and adds the runs that hold a grant to `holders`. Either may be NULL. */
static struct budget sum_taken(const char *root, const struct run_folder *except, GPtrArray *holders) {
    struct budget sum = {0};
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    for (guint i = 0; i < ids->len; i++) {
        if (except && g_str_equal(ids->pdata[i], except->id))
            continue;
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        bool holds = false;
        struct budget taken = taken_by(folder, &holds);
        sum.cost += taken.cost;
        sum.tokens += MIN(taken.tokens, G_MAXINT64 - sum.tokens);
        if (holds && holders)
            g_ptr_array_add(holders, g_steal_pointer(&folder));
    }
    return sum;
}

struct budget allowance_taken(const char *root) {
    return sum_taken(root, NULL, NULL);
}

/* A resumed run keeps what it has been charged, so its commands and checks go on when no agent can. */
static struct budget left_for(const struct session *session, struct budget taken) {
    struct budget whole = session->plan->fleet.budget,
                  own = session->recorder ? session->recorder->state->charged : (struct budget){0};
    return (struct budget){whole.cost > 0 ? MAX(whole.cost - taken.cost, own.cost) : 0,
                           whole.tokens ? MAX(whole.tokens - taken.tokens, own.tokens) : 0};
}

static bool is_short(const struct plan *plan, struct budget left) {
    return (plan->fleet.budget.cost > 0 && left.cost < plan->budget.cost) ||
           (plan->fleet.budget.tokens && left.tokens < plan->budget.tokens);
}

static enum grant take(struct session *session, const char *root, struct budget left, bool is_held,
                       GError **error) {
    struct plan *plan = session->plan;
    struct budget whole = plan->fleet.budget;
    bool by_cost = whole.cost > 0 && left.cost < least_cost;
    if (by_cost || (whole.tokens && !left.tokens)) {
        fail(error, "the fleet's `%s` budget of %.10g is %s", by_cost ? "cost" : "tokens",
             by_cost ? whole.cost : (double)whole.tokens,
             is_held ? "held by runs under way" HINT
                       "wait for those, and give runs a `budget` to have several at once"
                     : "spent" HINT "the fleet's owner can raise it");
        return GRANT_REFUSED;
    }
    enum grant grant = is_short(plan, left) ? GRANT_PARTIAL : GRANT_WHOLE;
    plan->budget = budget_lower(plan->budget, left);
    return (session->folder || session_create(session, root, error)) &&
                   note_grant(session->folder, plan->budget, error)
               ? grant
               : GRANT_FAILED;
}

static bool await_any(const GPtrArray *holders, GError **error) {
    sigset_t stopping = signals_stopping();
    signals_hold();
    while (sigtimedwait(&stopping, NULL, &poll_interval) < 0)
        for (guint i = 0; i < holders->len; i++)
            if (!store_runner(holders->pdata[i]))
                return true;
    return fail(error, "stopped while it waited for the fleet's budget");
}

enum grant allowance_draw(struct session *session, const char *root, bool waits, GError **error) {
    const struct plan *plan = session->plan;
    if (!plan->has_agents || (plan->fleet.budget.cost <= 0 && !plan->fleet.budget.tokens))
        return session->folder || session_create(session, root, error) ? GRANT_WHOLE : GRANT_FAILED;
    for (;;) {
        g_auto(Descriptor) lock = lock_sum(root, error);
        if (lock < 0)
            return GRANT_FAILED;
        g_autoptr(GPtrArray) holders = g_ptr_array_new_with_free_func((GDestroyNotify)run_folder_free);
        struct budget left = left_for(session, sum_taken(root, session->folder, holders));
        if (!waits || !holders->len || !is_short(plan, left))
            return take(session, root, left, holders->len, error);
        /* Its old grant goes, or two resumed runs would wait for each other. */
        if (session->folder && !note_grant(session->folder, (struct budget){0}, error))
            return GRANT_FAILED;
        descriptor_close(&lock);
        if (!await_any(holders, error))
            return GRANT_FAILED;
    }
}
