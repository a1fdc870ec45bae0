#include "runner/listen/job.h"

#include "runner/listen/params.h"
#include "runner/listen/result.h"
#include "runner/listen/seat.h"
#include "runner/session/allowance.h"
#include "runner/store/files.h"
#include "runner/store/history.h"
#include "runner/store/runs.h"
#include "spec/text/digest.h"
#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/conclusion.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUDGET_SPENT "too little is left of the fleet's `budget`, which is one sum for all facts"

enum { ANSWER = STDERR_FILENO + 1 };

struct job {
    pid_t runner;
    int answer; /* a file in memory, where the runner leaves its result */
    json_t *result;
};

/* Shared with the alarm's handler. The first is 0 once the runner is signalled or reaped, for a second signal
 * would cut its clean-up short. */
static _Atomic pid_t to_stop;
static volatile sig_atomic_t stopped;

bool job_load_plan(struct session *session) {
    g_autoptr(json_t) declared = params_declared(session->plan_path), given = session->params;
    session->params = json_copy(given);
    params_fill(session->params, declared, NULL);
    bool loaded = session_load(session);
    json_decref(session->params);
    session->params = g_steal_pointer(&given);
    return loaded;
}

static struct session session_like(const struct session *model) {
    return (struct session){.plan_path = g_strdup(model->plan_path),
                            .fleet = g_strdup(model->fleet),
                            .params = json_copy(model->params),
                            .options = model->options,
                            .verbose = model->verbose,
                            .quiet = !model->verbose};
}

bool job_plan_loads(const struct session *model) {
    struct session session = session_like(model);
    bool loads = job_load_plan(&session);
    session_clear(&session);
    cli_mask_errors(model->mask);
    return loads;
}

static bool has_passed(const struct run_folder *folder) {
    g_auto(RunSummary) summary = history_summary(folder);
    return run_succeeded(text_index(status_names, summary.status));
}

static bool can_be_resumed(const struct run_folder *folder) {
    g_auto(RunSummary) summary = history_summary(folder);
    return summary.name && store_has_begun(folder);
}

bool job_has_passed(const struct session *model, const char *root, const char *fact) {
    g_autofree char *plan = path_resolve(model->plan_path, NULL);
    g_autoptr(RunFolder) folder = seat_noted_run(root, plan, fact);
    return folder && has_passed(folder);
}

/* In a temporary folder, since workspaces show those, and hide the project's store. It is the same for each
 * try, or a resume would take every node that names it for a changed one. */
static char *path_of_fact(const char *root, const char *plan, const json_t *fact) {
    g_autofree char *key = g_strjoin("\n", root, plan, json_text(fact, "id"), NULL);
    return g_strdup_printf("%s/fleetrun-fact-%.24s.json", g_get_tmp_dir(), digest_of(key, strlen(key)).hex);
}

static bool write_fact(const json_t *fact, const char *path, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, fact);
    return g_file_set_contents_full(path, text->str, (gssize)text->len, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                    error);
}

/* The session's own errors go to the console, and these have to reach the bus. */
static bool fits_plan(const struct session *session, GError **error) {
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    const struct plan_request request = {session->plan_path, session->fleet, .params = session->params};
    G_GNUC_UNUSED g_autoptr(Plan) plan = plan_load(&request, diagnostics);
    g_autofree char *first = diagnostics_any(diagnostics) ? diagnostics_first(diagnostics) : NULL;
    return !first || fail(error, "%s", first);
}

static json_t *recall_result(const struct run_folder *folder, const struct mask *mask, GError **error) {
    g_autoptr(Recorder) recorder = recorder_open(folder->journal, JOURNAL_READ, error);
    return recorder ? result_of_run(recorder->state, mask) : NULL;
}

/* As opposed to stopping one that had overspent, which may be the fact's doing. */
static bool lacked_budget_for_an_attempt(const struct run_state *state) {
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        if (node->problem.code == ERROR_BUDGET_EXCEEDED &&
            !(node->attempt && node->attempt->problem.code == ERROR_BUDGET_EXCEEDED))
            return true;
    }
    return false;
}

static json_t *carry_out(struct session *session, const char *root, const char *plan, const char *fact,
                         GError **error) {
    if (session->folder ? session_reopen(session) != EXIT_PASSED : !session_load(session)) {
        if (fits_plan(session, error))
            fail(error, "the run could not begin");
        return NULL;
    }
    enum grant grant = allowance_draw(session, root, true, error);
    if (grant == GRANT_REFUSED)
        return result_mark_lasting(result_of_failure(NULL, NULL), BUDGET_SPENT);
    if (grant == GRANT_FAILED || !seat_note_run(session->folder, plan, fact, error))
        return NULL;
    session_carry_out(session);
    json_t *result = result_of_run(session->recorder->state, session->mask);
    bool ran_out = grant == GRANT_PARTIAL && lacked_budget_for_an_attempt(session->recorder->state);
    return ran_out ? result_mark_lasting(result, BUDGET_SPENT) : result;
}

static json_t *run_once(struct session *session, const char *root, const json_t *fact,
                        const struct mask *mask, GError **error) {
    g_autofree char *plan = path_resolve(session->plan_path, NULL);
    g_autoptr(RunFolder) earlier = seat_noted_run(root, plan, json_text(fact, "id"));
    /* The fact is ours now, so whoever still runs it has lost it. */
    pid_t runner = earlier ? runs_cancel(earlier, error) : 0;
    if (runner < 0 || (runner && !runs_await_stop(earlier, runner, error)))
        return NULL;
    if (earlier && has_passed(earlier))
        return recall_result(earlier, mask, error);
    g_autoptr(json_t) declared = params_declared(session->plan_path);
    g_autofree char *file =
        json_object_get(declared, PARAM_FACT_FILE) ? path_of_fact(root, plan, fact) : NULL;
    if (file)
        json_object_set_new(session->params, PARAM_FACT_FILE, json_string(file));
    params_fill(session->params, declared, fact);
    /* A new run would land the changes of the nodes that passed a second time. */
    if (earlier && can_be_resumed(earlier)) {
        session->folder = g_steal_pointer(&earlier);
        g_clear_pointer(&session->plan_path, g_free);
    }
    json_t *result = !file || write_fact(fact, file, error)
                         ? carry_out(session, root, plan, json_text(fact, "id"), error)
                         : NULL;
    if (file)
        unlink(file);
    return result;
}

static void be_runner(const struct session *model, const char *root, const json_t *fact) {
    g_auto(Session) session = session_like(model);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) result =
        run_once(&session, root, fact, model->mask, &error) ?: result_of_failure(error->message, model->mask);
    json_dumpfd(result, ANSWER, JSON_COMPACT);
}

static bool detach(pid_t worker, int answer) {
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGALRM, SIG_DFL);
    (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGTERM, SIG_DFL);
    bool ready = setsid() >= 0 && dup2(answer, ANSWER) >= 0 && fcntl(ANSWER, F_SETFD, FD_CLOEXEC) == 0 &&
                 prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == worker;
    closefrom(ANSWER + 1);
    return ready && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

struct job *job_start(const struct session *model, const char *root, const json_t *fact) {
    struct job *job = g_new0(struct job, 1);
    pid_t worker = getpid();
    (void)fflush(NULL);
    job->answer = memfd_create("result", MFD_CLOEXEC);
    job->runner = job->answer < 0 ? -1 : fork();
    if (job->runner == 0) {
        if (detach(worker, job->answer))
            be_runner(model, root, fact);
        (void)fflush(NULL);
        _exit(EXIT_PASSED);
    }
    if (job->runner < 0)
        job->result = result_of_failure("cannot start a process", NULL);
    stopped = false;
    to_stop = MAX(job->runner, 0);
    return job;
}

static void stop_runner(int signal) {
    pid_t runner = atomic_exchange(&to_stop, 0);
    if (!runner)
        return;
    stopped = true;
    kill(runner, signal == SIGALRM ? SIGTERM : signal);
}

void job_stop_at(G_GNUC_UNUSED struct job *job, gint64 time) {
    gint64 left = MAX(time - g_get_monotonic_time(), 1);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stop_runner, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {left / G_USEC_PER_SEC, left % G_USEC_PER_SEC}},
              NULL);
}

void job_stop(G_GNUC_UNUSED struct job *job, int signal) {
    stop_runner(signal);
}

bool job_was_stopped(G_GNUC_UNUSED const struct job *job) {
    return stopped;
}

json_t *job_result(struct job *job, bool wait) {
    siginfo_t ending = {0};
    if (job->result)
        return job->result;
    /* It is reaped only once the alarm cannot reach it, or that might hit another process. */
    if (waitid(P_PID, (id_t)job->runner, &ending, WEXITED | WNOWAIT | (wait ? 0 : WNOHANG)) == 0 &&
        !ending.si_pid)
        return NULL;
    to_stop = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    waitpid(job->runner, NULL, 0);
    lseek(job->answer, 0, SEEK_SET);
    job->result = json_loadfd(job->answer, 0, NULL) ?: result_of_failure("the run's process died", NULL);
    return job->result;
}

void job_free(struct job *job) {
    job_stop(job, SIGTERM);
    json_decref(job_result(job, true));
    descriptor_close(&job->answer);
    g_free(job);
}
