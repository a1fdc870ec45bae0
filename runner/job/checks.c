#include "runner/job/checks.h"

#include "runner/job/invoke.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "spec/plan/expansion.h"
#include "spec/plan/fragment.h"
#include "verify/check.h"

#include <errno.h>
#include <string.h>

/* All that a worker sees. */
struct judging {
    struct ready_check ready;
    struct observation seen;
    struct verdict verdict;
    const struct workspace *workspace; /* or NULL */
    const char *dir;
    GBytes *file;
};

struct checking {
    struct judging judging; /* first, so that it leads here */
    struct execution *execution;
    struct checks checks;
    enum occasion occasion;
    struct subject output;
    bool is_setup, is_for_work, carries_edits, any_failed;
    int index;
    struct launch launch;
    struct log *log;
};

static void next_check(struct checking *checking);

/* What a failure means for the job; ERROR_NONE if it only informs it. */
static enum error_code consequence(const struct checking *checking) {
    const struct check *check = checking->judging.ready.check;
    bool broken = g_str_equal(checking->judging.verdict.clause, CLAUSE_BROKEN);
    if (check->of_role && !broken)
        return ERROR_ROLE_CONTRACT_VIOLATION;
    if (!checking->is_for_work && checking->occasion != OCCASION_BASELINE)
        return broken ? ERROR_CHECK_BROKEN : ERROR_VERIFY_FAILED;
    /* If the edits under repair broke the setup, the agent must still get its chance to mend them. */
    if (checking->is_setup)
        return checking->carries_edits ? ERROR_NONE : ERROR_CHECK_BROKEN;
    /* Before the work, a program in the project may be missing because it has yet to be written. */
    return broken && !(check->run.words.count && strchr(check->run.words.items[0], '/')) ? ERROR_CHECK_BROKEN
                                                                                         : ERROR_NONE;
}

static void conclude_check(void *data) {
    struct checking *checking = data;
    struct execution *execution = checking->execution;
    const struct verdict *verdict = &checking->judging.verdict;
    enum error_code code = verdict->clause ? consequence(checking) : ERROR_NONE;
    g_autofree char *message = verdict->message ? g_utf8_make_valid(verdict->message, -1) : NULL;
    execution_record(
        execution,
        &(struct event){
            .type = EVENT_CHECK_FINISHED,
            .check_finished = {.number = checking->is_setup ? 0 : checking->index + 1,
                               .name = checking->judging.ready.name,
                               .kind = check_kind_name(checking->judging.ready.check->kind),
                               .occasion = checking->is_setup && !code ? OCCASION_SETUP : checking->occasion,
                               .status = verdict->clause ? STATUS_FAILED : STATUS_PASSED,
                               .clause = verdict->clause,
                               .message = message,
                               .output = verdict->evidence,
                               .digest = *verdict->digest.hex ? verdict->digest.hex : NULL}});
    /* The first failure stands, so a program that a failed build never made is not the plan's fault. */
    if (code)
        execution_fail(execution, code, "the %s`%s` %s: %s", checking->is_setup ? "" : "check ",
                       checking->judging.ready.name, code == ERROR_CHECK_BROKEN ? "is broken" : "failed",
                       message);
    execution->result.failure = verdict->digest;
    checking->any_failed |= verdict->clause != NULL;
    verdict_clear(&checking->judging.verdict);
    ready_check_clear(&checking->judging.ready);
    g_clear_pointer(&checking->judging.file, g_bytes_unref);
    checking->index++;
    next_check(checking);
}

static void judge(void *data) {
    struct judging *job = data;
    if (!job->verdict.clause)
        job->verdict = check_judge(&job->ready, &job->seen);
}

static void read_and_judge(void *data) {
    struct judging *job = data;
    g_autofree char *path = g_canonicalize_filename(job->ready.file, job->dir);
    g_auto(Descriptor) file = job->workspace ? workspace_open_file(job->workspace, path)
                                             : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    job->file = file < 0 ? NULL : files_read_fd(file);
    if (job->file)
        job->seen.text = files_subject(job->file);
    else
        job->seen.mishap = errno == ENODEV ? "not a regular file" : g_strerror(errno);
    judge(job);
}

static void on_output(void *data, G_GNUC_UNUSED enum stream stream, const char *bytes, size_t size) {
    struct checking *checking = data;
    execution_write_log(checking->execution, checking->log, bytes, size);
}

/* A check that was cut short says nothing, and the checks after it cannot pass for it. */
static void abort_checks(struct checking *checking) {
    struct execution *execution = checking->execution;
    ready_check_clear(&checking->judging.ready);
    execution_abort(execution, execution->stop_reason ?: execution->result.problem.message);
    execution_continue(execution);
}

static void on_end(void *data, const struct process_result *result) {
    struct checking *checking = data;
    struct execution *execution = checking->execution;
    const char *unstarted = execution_end_process(execution);
    checking->judging.seen.text = execution_finish_log(execution, checking->log).raw;
    checking->judging.seen.exit = result->exit;
    if (result->signal || result->ending != ENDED_BY_ITSELF)
        checking->judging.seen.mishap =
            arena_take(execution->arena, process_describe(result, &checking->launch));
    if (result->ending == ENDED_BY_STOP || execution->result.problem.code == ERROR_ABORTED) {
        abort_checks(checking);
        return;
    }
    if (unstarted)
        checking->judging.verdict = (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(unstarted)};
    workers_run(judge, conclude_check, checking);
}

static bool start_command(struct checking *checking, const struct check *check, GError **error) {
    struct execution *execution = checking->execution;
    const char *occasion = checking->is_for_work                   ? "work"
                           : checking->occasion == OCCASION_VERIFY ? "check"
                                                                   : occasion_names[checking->occasion];
    int number = execution->job->kind == JOB_PROBE ? execution->job->probe.number : checking->index + 1;
    g_autofree char *suffix = checking->is_setup ? g_strconcat(occasion, "-setup", NULL)
                                                 : g_strdup_printf("%s%d", occasion, number);
    g_autoptr(Invocation) invocation = invoke_command(execution, &check->run, error);
    checking->log = execution_log(execution, suffix);
    checking->launch =
        (struct launch){.invocation = invocation,
                        .merge_streams = true,
                        .output_matters = check->matches || check->not_matches || check->schema,
                        .timeout = check->timeout,
                        .on_output = on_output,
                        .on_end = on_end,
                        .data = checking};
    return invocation && execution_start_process(execution, &checking->launch, NULL, error);
}

static void conclude_baseline(struct checking *checking) {
    struct execution *execution = checking->execution;
    if (checking->any_failed)
        return;
    execution->passed_at_baseline = execution->node->baseline == BASELINE_SKIP;
    if (!execution->passed_at_baseline)
        execution_fail(execution, ERROR_CHECK_VACUOUS,
                       "its checks pass before any work is done, so they prove nothing" HINT
                       "add a check that fails until the task is done, or use `baseline: skip`");
}

static bool is_due(const struct checking *checking) {
    const struct execution *execution = checking->execution;
    if (execution->job->kind == JOB_PROBE && !checking->is_setup)
        return checking->index == execution->job->probe.check;
    /* Before the work and long after it, only the state of the files is in question. */
    const struct check *check = &checking->checks.items[checking->index];
    return checking->occasion == OCCASION_VERIFY ? check->kind != CHECK_REVIEW : check_looks_at_files(check);
}

static void next_check(struct checking *checking) {
    struct execution *execution = checking->execution;
    while (checking->index < checking->checks.count && !is_due(checking))
        checking->index++;
    if (checking->index == checking->checks.count) {
        if (checking->occasion == OCCASION_BASELINE && !checking->is_setup)
            conclude_baseline(checking);
        execution_continue(execution);
        return;
    }
    if (execution->stop_reason) {
        abort_checks(checking);
        return;
    }
    const struct check *check = &checking->checks.items[checking->index];
    g_autoptr(GError) error = NULL;
    checking->judging.seen =
        (struct observation){.text = check_looks_at_files(check) ? (struct subject){0} : checking->output,
                             .mask = execution->host->recorder->mask,
                             .edits = execution->job->attempt->change ? execution->job->attempt->change->edits
                                                                      : (struct edits){0}};
    if (check->kind == CHECK_TASKS && !execution->node->expansion->n_tasks) {
        g_autofree char *answer = state_output(execution->host->recorder->state, execution->job->attempt);
        char *why = NULL;
        fragment_free(fragment_of_tasks(execution->host->plan, execution->node, answer, &why));
        checking->judging.seen.mishap = arena_take(execution->arena, why);
    }
    if (!check_prepare(check, &execution->scope, &checking->judging.ready, &error) ||
        (check->kind == CHECK_RUN && !start_command(checking, check, &error)))
        checking->judging.verdict =
            (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(error->message)};
    if (error || check->kind != CHECK_RUN)
        workers_run(!error && check->kind == CHECK_FILE ? read_and_judge : judge, conclude_check, checking);
}

static void begin(struct checking checking) {
    checking.judging.workspace = checking.execution->workspace;
    checking.judging.dir = checking.execution->dir;
    next_check(arena_copy(checking.execution->arena, &checking, sizeof checking));
}

void checks_run(struct execution *execution, enum occasion occasion, struct subject output) {
    begin((struct checking){
        .execution = execution, .checks = execution->node->verify, .occasion = occasion, .output = output});
}

void checks_run_setup(struct execution *execution, enum setup_purpose purpose, enum occasion occasion,
                      bool carries_edits) {
    begin((struct checking){.execution = execution,
                            .checks = execution->node->setup,
                            .occasion = occasion,
                            .is_setup = true,
                            .is_for_work = purpose == SETUP_FOR_WORK,
                            .carries_edits = carries_edits});
}
