#include "runner/job/checks/series.h"

#include "runner/job/checks/verbosity.h"
#include "runner/job/invoke.h"
#include "runner/job/services.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/index.h"
#include "spec/plan/expansion.h"
#include "spec/plan/fragment.h"
#include "verify/fixed_tests.h"

#include <errno.h>
#include <string.h>

/* All that a worker sees. */
struct judging {
    struct ready_check ready;
    struct observation seen;
    struct check_outcome *outcome;
    const struct workspace *workspace; /* or NULL */
    const char *dir;
    enum verbosity verbosity;
    struct digest old_results; /* the stamp of that file before the command ran */
};

struct series {
    struct judging judging; /* first, so that it leads here */
    struct execution *execution;
    struct series_request request;
    int index;
    struct launch launch;
    struct log *log;
    gint64 started;
    struct servers *servers; /* NULL if it needs none */
};

static void next_check(void *data);

static void finish(const struct series *series) {
    if (series->servers)
        services_stop(series->servers, series->request.done, series->request.data);
    else
        series->request.done(series->request.data);
}

/* Why a request failed is often only in the server's log. */
static void add_services_logs(const struct series *series, struct verdict *verdict) {
    g_autofree char *logs = services_quote(series->servers), *own = verdict->evidence;
    verdict->evidence =
        logs ? g_strconcat(own ?: "", own && *own ? "\n\n" : "", logs, NULL) : g_steal_pointer(&own);
}

static void conclude_check(void *data) {
    struct series *series = data;
    if (series->servers && series->judging.outcome->verdict.clause &&
        series->judging.ready.check->kind == CHECK_RUN)
        add_services_logs(series, &series->judging.outcome->verdict);
    if (series->servers && services_lost(series->servers))
        outcome_note(series->judging.outcome, "%s", services_lost(series->servers));
    g_ptr_array_add(series->request.outcomes, series->judging.outcome);
    ready_check_clear(&series->judging.ready);
    series->index++;
    next_check(series);
}

static int open_named(const struct judging *job, const char *name) {
    g_autofree char *path = g_canonicalize_filename(name, job->dir);
    return job->workspace ? workspace_open_file(job->workspace, path)
                          : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static struct digest version_of(int file) {
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 ? stamp_name(&status) : (struct digest){0};
}

/* A file that was there before says nothing of this run, and may be the agent's own. */
static void read_results_file(struct judging *job) {
    struct check_outcome *outcome = job->outcome;
    g_auto(Descriptor) file = open_named(job, job->ready.results);
    g_autoptr(GBytes) content =
        file < 0 || g_str_equal(version_of(file).hex, job->old_results.hex) ? NULL : files_read_fd(file);
    g_autoptr(GError) error = NULL;
    outcome->results = content ? results_read_file(files_subject(content), &error) : NULL;
    if (outcome->results || outcome->verdict.clause)
        return;
    outcome->verdict.clause = CLAUSE_TESTS_UNREPORTED;
    outcome->verdict.message =
        error ? g_strdup_printf("its results, %s, cannot be read: %s", job->ready.results, error->message)
              : g_strdup_printf("it did not write its results to %s", job->ready.results);
    outcome->verdict.evidence = check_quote(&job->seen, &outcome->verdict.digest);
}

static void judge(void *data) {
    struct judging *job = data;
    struct check_outcome *outcome = job->outcome;
    enum check_kind kind = job->ready.check->kind;
    if (outcome->verdict.clause)
        return;
    g_auto(Descriptor) file = kind == CHECK_FILE ? open_named(job, job->ready.file) : -1;
    g_autoptr(GBytes) content = file < 0 ? NULL : files_read_fd(file);
    if (content)
        job->seen.text = files_subject(content);
    else if (kind == CHECK_FILE)
        job->seen.mishap = errno == ENODEV ? "not a regular file" : g_strerror(errno);
    outcome->verdict = check_judge(&job->ready, &job->seen);
    if (kind != CHECK_RUN || !outcome->due->number)
        return;
    if (job->ready.results)
        read_results_file(job);
    else
        outcome->results = results_read_output(job->seen.text);
    outcome->idle_goal = make_idle_goal(job->seen.text);
    g_autoptr(GString) brief =
        job->verbosity == VERBOSITY_NAMES && outcome->results ? verbosity_undo(job->seen.text) : NULL;
    outcome->skippers = brief ? verbosity_find_skippers(subject_of(brief)) : NULL;
    job->seen.text = brief ? subject_of(brief) : job->seen.text;
    if (brief && outcome->verdict.evidence) {
        g_free(outcome->verdict.evidence);
        outcome->verdict.evidence = check_quote(&job->seen, &outcome->verdict.digest);
    }
    outcome->tail = job->verbosity && !outcome->verdict.clause ? check_quote(&job->seen, NULL) : NULL;
}

static void on_output(void *data, G_GNUC_UNUSED enum stream stream, const char *bytes, size_t size) {
    struct series *series = data;
    execution_write_log(series->execution, series->log, bytes, size);
}

/* A check that was cut short says nothing, and the checks after it cannot pass for it. */
static void abort_series(struct series *series) {
    struct execution *execution = series->execution;
    ready_check_clear(&series->judging.ready);
    execution_abort(execution, execution->stop_reason ?: execution->result.problem.message);
    finish(series);
}

static void on_end(void *data, const struct process_result *result) {
    struct series *series = data;
    struct execution *execution = series->execution;
    struct judging *job = &series->judging;
    const char *unstarted = execution_end_process(execution);
    job->seen.text = execution_finish_log(execution, series->log).raw;
    job->seen.exit = result->exit;
    if (result->signal || result->ending != ENDED_BY_ITSELF)
        job->seen.mishap = arena_take(execution->arena, process_describe(result, &series->launch));
    job->outcome->succeeded = !result->exit && !job->seen.mishap && !unstarted;
    job->outcome->duration = g_get_monotonic_time() - series->started;
    if (result->ending == ENDED_BY_STOP || execution->result.problem.code == ERROR_ABORTED) {
        abort_series(series);
        return;
    }
    if (unstarted)
        job->outcome->verdict = (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(unstarted)};
    workers_run(judge, conclude_check, series);
}

struct invocation *series_invoke(struct execution *execution, const struct check *check,
                                 enum verbosity verbosity, GError **error) {
    struct invocation *invocation = invoke_command(execution, &check->run, error);
    /* A pattern was written for the output as it is. */
    if (invocation && verbosity && !check->matches && !check->not_matches && !check->results)
        verbosity_ask(invocation, verbosity == VERBOSITY_NAMES);
    return invocation;
}

struct due_check series_due(struct execution *execution, const struct check *check, int number) {
    const char **words = ARENA_NEW(execution->arena, const char *, (size_t)check->run.words.count + 2);
    for (int i = 0; i < check->run.words.count; i++)
        words[i] =
            arena_take(execution->arena, scope_text(&execution->scope, check->run.words.items[i], NULL))
                ?: "";
    return (struct due_check){.check = check, .number = number, .words = words};
}

static char *name_log(const struct series *series, const struct due_check *due) {
    const struct job *job = series->execution->job;
    const char *label = series->request.label;
    if (!due->number)
        return g_strconcat(label, "-setup", NULL);
    if (job->kind != JOB_PROBE)
        return g_strdup_printf("%s%d", label, due->number);
    return due->only_prepares ? g_strdup_printf("%s%d-check%d", label, job->probe.number, due->number)
                              : g_strdup_printf("%s%d", label, job->probe.number);
}

static bool start_command(struct series *series, const struct due_check *due, GError **error) {
    struct execution *execution = series->execution;
    const struct check *check = due->check;
    gint64 limit = due->number ? series->request.time_limit : 0;
    g_autofree char *suffix = name_log(series, due);
    g_autoptr(Invocation) invocation = series_invoke(
        execution, check, due->number ? series->request.verbosity : VERBOSITY_AS_WRITTEN, error);
    g_auto(Descriptor) results =
        check->results ? open_named(&series->judging, series->judging.ready.results) : -1;
    if (invocation && series->request.is_before_work)
        invocation_set(invocation, "FLEETRUN_ATTEMPT", "0");
    series->judging.old_results = version_of(results);
    series->log = execution_log(execution, suffix);
    series->started = g_get_monotonic_time();
    series->launch = (struct launch){.invocation = invocation,
                                     .merge_streams = true,
                                     .output_matters = check->matches || check->not_matches || check->schema,
                                     .timeout = MIN(check->timeout ?: limit, limit ?: check->timeout),
                                     .on_output = on_output,
                                     .on_end = on_end,
                                     .data = series};
    return invocation && execution_start_process(execution, &series->launch,
                                                 (struct access){.keeps_network = !due->number}, error);
}

static struct observation observe(struct series *series, const struct check *check) {
    struct execution *execution = series->execution;
    const struct attempt_state *attempt = execution->job->attempt;
    struct observation seen = {.text =
                                   check_looks_at_files(check) ? (struct subject){0} : series->request.output,
                               .mask = execution->host->recorder->mask,
                               .edits = attempt->change ? attempt->change->edits : (struct edits){0}};
    if (check->kind == CHECK_TASKS && !execution->node->expansion->n_tasks) {
        g_autofree char *answer = state_output(execution->host->recorder->state, attempt);
        char *why = NULL;
        fragment_free(fragment_of_tasks(execution->host->plan, execution->node, answer, &why));
        seen.mishap = arena_take(execution->arena, why);
    }
    return seen;
}

static void next_check(void *data) {
    struct series *series = data;
    struct execution *execution = series->execution;
    struct judging *job = &series->judging;
    if (series->index == series->request.checks.count) {
        finish(series);
        return;
    }
    if (execution->stop_reason) {
        abort_series(series);
        return;
    }
    const struct due_check *due = &series->request.checks.items[series->index];
    g_autoptr(GError) error = NULL;
    bool is_ready = check_prepare(due->check, &execution->scope, &job->ready, &error);
    job->seen = observe(series, due->check);
    job->outcome = outcome_new(series->request.arena, due, job->ready.name);
    job->outcome->root = execution_path(execution, execution->host->plan->project);
    job->outcome->dir = execution_path(execution, execution->dir);
    const struct service_failure *down =
        series->servers && due->check->kind == CHECK_RUN ? services_failure(series->servers) : NULL;
    if (down)
        job->outcome->verdict =
            (struct verdict){down->is_broken ? CLAUSE_BROKEN : CLAUSE_SERVICE, g_strdup(down->message),
                             .digest = digest_of(down->message, strlen(down->message))};
    else if (!is_ready || (due->check->kind == CHECK_RUN && !start_command(series, due, &error)))
        job->outcome->verdict =
            (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(error->message)};
    if (down || error || due->check->kind != CHECK_RUN)
        workers_run(judge, conclude_check, series);
}

static bool needs_services(const struct execution *execution, struct due_checks checks) {
    for (int i = 0; execution->workspace && execution->node->services.count && i < checks.count; i++)
        if (checks.items[i].number && checks.items[i].check->kind == CHECK_RUN)
            return true;
    return false;
}

void series_run(struct execution *execution, struct series_request request) {
    struct series series = {
        .judging = {.workspace = execution->workspace, .dir = execution->dir, .verbosity = request.verbosity},
        .execution = execution,
        .request = request,
        .servers = needs_services(execution, request.checks) ? services_new(execution) : NULL};
    struct series *kept = arena_copy(execution->arena, &series, sizeof series);
    if (series.servers)
        services_start(series.servers, (struct services_request){request.label, next_check, kept});
    else
        next_check(kept);
}
