/* The stages that carry out a node's checks, in order, and its `setup`, which is run like one.
 * All checks run, so that a repair hears of every failure. */
#include "runner/engine/attempt.h"

#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "spec/plan/expand.h"
#include "verify/check.h"

#include <errno.h>
#include <string.h>

/* What a phase's checks are called in events and in the names of logs. */
static const enum occasion occasions[PHASES] = {
    [PHASE_BASELINE] = OCCASION_BASELINE, [PHASE_RECHECK] = OCCASION_RECHECK};

struct checking {
    struct attempt *attempt;
    struct checks checks;
    bool is_setup, any_failed;
    int index;
    struct ready_check ready;
    struct launch launch;
    struct log *log;
    GBytes *file;
    struct observation seen;
    struct verdict verdict;
};

static void next_check(struct checking *checking);

static enum occasion occasion_of(const struct attempt *attempt) {
    return attempt->probe ? OCCASION_BISECT : occasions[attempt->phase];
}

/* What a failure means for the attempt; ERROR_NONE if it only informs it. */
static enum error_code consequence(const struct checking *checking) {
    const struct attempt *attempt = checking->attempt;
    bool broken = g_str_equal(checking->verdict.clause, CLAUSE_BROKEN);
    if (checking->ready.check->of_role && !broken)
        return ERROR_ROLE_CONTRACT_VIOLATION;
    if (attempt->phase == PHASE_VERIFY || attempt->phase == PHASE_RECHECK)
        return broken ? ERROR_CHECK_BROKEN : ERROR_VERIFY_FAILED;
    /* If the edits under repair broke the setup, the agent must still get its chance to mend them. */
    if (checking->is_setup)
        return attempt->carries_edits ? ERROR_NONE : ERROR_CHECK_BROKEN;
    /* Before the work, a program in the project may be missing because it has yet to be written. */
    const struct strings *words = &checking->ready.check->run.words;
    return broken && !(words->count && strchr(words->items[0], '/')) ? ERROR_CHECK_BROKEN : ERROR_NONE;
}

static void conclude_check(void *data) {
    struct checking *checking = data;
    struct attempt *attempt = checking->attempt;
    const struct verdict *verdict = &checking->verdict;
    enum error_code code = verdict->clause ? consequence(checking) : ERROR_NONE;
    g_autofree char *message = verdict->message ? g_utf8_make_valid(verdict->message, -1) : NULL;
    attempt_record(
        attempt,
        &(struct event){.type = EVENT_CHECK_FINISHED,
                        .check_finished = {.number = checking->is_setup ? 0 : checking->index + 1,
                                           .name = checking->ready.name,
                                           .kind = check_kind_name(checking->ready.check->kind),
                                           .occasion = checking->is_setup && !code ? OCCASION_SETUP
                                                                                   : occasion_of(attempt),
                                           .status = verdict->clause ? STATUS_FAILED : STATUS_PASSED,
                                           .clause = verdict->clause,
                                           .message = message,
                                           .output = verdict->evidence,
                                           .digest = *verdict->digest.hex ? verdict->digest.hex : NULL}});
    /* The first failure stands, so a program that a failed build never made is not the plan's fault. */
    if (code)
        attempt_fail(attempt, code, "the %s`%s` %s: %s", checking->is_setup ? "" : "check ",
                     checking->ready.name, code == ERROR_CHECK_BROKEN ? "is broken" : "failed", message);
    if (attempt->probe)
        attempt->probe->failure = verdict->digest;
    checking->any_failed |= verdict->clause != NULL;
    verdict_clear(&checking->verdict);
    ready_check_clear(&checking->ready);
    g_clear_pointer(&checking->file, g_bytes_unref);
    checking->index++;
    next_check(checking);
}

static void judge(void *data) {
    struct checking *checking = data;
    if (!checking->verdict.clause)
        checking->verdict = check_judge(&checking->ready, &checking->seen);
}

static void read_and_judge(void *data) {
    struct checking *checking = data;
    const struct workspace *workspace = checking->attempt->workspace;
    g_autofree char *path = g_canonicalize_filename(checking->ready.file, checking->attempt->dir);
    g_auto(Descriptor) file =
        workspace ? workspace_open_file(workspace, path) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    checking->file = file < 0 ? NULL : files_read_fd(file);
    if (checking->file)
        checking->seen.text = files_subject(checking->file);
    else
        checking->seen.mishap = errno == ENODEV ? "not a regular file" : g_strerror(errno);
    judge(checking);
}

static void on_output(void *data, G_GNUC_UNUSED enum stream stream, const char *bytes, size_t size) {
    struct checking *checking = data;
    attempt_write_log(checking->attempt, checking->log, bytes, size);
}

/* A check that was cut short says nothing, and the checks after it cannot pass for it. */
static void abort_checks(struct checking *checking) {
    struct attempt *attempt = checking->attempt;
    ready_check_clear(&checking->ready);
    attempt->code = ERROR_NONE;
    attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason);
    attempt_next(attempt);
}

static void on_end(void *data, const struct process_result *result) {
    struct checking *checking = data;
    struct attempt *attempt = checking->attempt;
    const char *unstarted = attempt_end_process(attempt);
    checking->seen.text = attempt_finish_log(attempt, checking->log).raw;
    checking->seen.exit = result->exit;
    if (result->signal || result->ending != ENDED_BY_ITSELF)
        checking->seen.mishap = arena_take(attempt->arena, process_describe(result, &checking->launch));
    if (result->ending == ENDED_BY_STOP || attempt->code == ERROR_ABORTED) {
        abort_checks(checking);
        return;
    }
    if (unstarted)
        checking->verdict = (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(unstarted)};
    workers_run(judge, conclude_check, checking);
}

static bool start_command(struct checking *checking, const struct check *check, GError **error) {
    struct attempt *attempt = checking->attempt;
    const char *occasion = name_or_null(occasion_names, occasion_of(attempt))
                               ?: attempt->phase == PHASE_WORK ? "work"
                                                               : "check";
    int number = attempt->probe ? attempt->probe->number : checking->index + 1;
    g_autofree char *suffix = checking->is_setup ? g_strconcat(occasion, "-setup", NULL)
                                                 : g_strdup_printf("%s%d", occasion, number);
    g_autoptr(Invocation) invocation = attempt_invocation(attempt, &check->run, error);
    checking->log = attempt_log(attempt, suffix);
    checking->launch =
        (struct launch){.invocation = invocation,
                        .merge_streams = true,
                        .output_matters = check->matches || check->not_matches || check->schema,
                        .timeout = check->timeout,
                        .on_output = on_output,
                        .on_end = on_end,
                        .data = checking};
    return invocation && attempt_start_process(attempt, &checking->launch, NULL, error);
}

static void conclude_baseline(struct checking *checking) {
    struct attempt *attempt = checking->attempt;
    if (checking->any_failed)
        return;
    attempt->satisfied = attempt->node->baseline == BASELINE_SKIP;
    if (!attempt->satisfied)
        attempt_fail(attempt, ERROR_CHECK_VACUOUS,
                     "its checks pass before any work is done, so they prove nothing" HINT
                     "add a check that fails until the task is done, or use `baseline: skip`");
    else if (attempt->backend)
        attempt_record_change(attempt, &(struct audit){0}); /* to remember which changes it saw */
}

static bool is_due(const struct checking *checking) {
    const struct attempt *attempt = checking->attempt;
    if (attempt->probe && !checking->is_setup)
        return checking->index == attempt->probe->check;
    /* Before the work and long after it, only the state of the files is in question. */
    const struct check *check = &checking->checks.items[checking->index];
    return attempt->phase == PHASE_VERIFY ? check->kind != CHECK_REVIEW : check_looks_at_files(check);
}

static void next_check(struct checking *checking) {
    struct attempt *attempt = checking->attempt;
    while (checking->index < checking->checks.count && !is_due(checking))
        checking->index++;
    if (checking->index == checking->checks.count) {
        if (attempt->phase == PHASE_BASELINE && !checking->is_setup)
            conclude_baseline(checking);
        attempt_next(attempt);
        return;
    }
    if (attempt->run->halt_reason) {
        abort_checks(checking);
        return;
    }
    const struct check *check = &checking->checks.items[checking->index];
    g_autoptr(GError) error = NULL;
    checking->seen = (struct observation){
        .text = check_looks_at_files(check) ? (struct subject){0} : attempt->output,
        .mask = attempt->run->recorder->mask,
        .edits = attempt->state->change ? attempt->state->change->edits : (struct edits){0}};
    if (check->kind == CHECK_TASKS && !attempt->node->expansion->n_tasks) {
        g_autofree char *answer = state_output(attempt->run->state, attempt->state);
        checking->seen.mishap =
            arena_take(attempt->arena, plan_judge_tasks(attempt->run->plan, attempt->node, answer));
    }
    if (!check_prepare(check, &attempt->scope, &checking->ready, &error) ||
        (check->kind == CHECK_RUN && !start_command(checking, check, &error)))
        checking->verdict = (struct verdict){.clause = CLAUSE_BROKEN, .message = g_strdup(error->message)};
    if (error || check->kind != CHECK_RUN)
        workers_run(!error && check->kind == CHECK_FILE ? read_and_judge : judge, conclude_check, checking);
}

static void run_checks(struct attempt *attempt, struct checks checks, bool is_setup) {
    struct checking *checking = ARENA_NEW(attempt->arena, struct checking, 1);
    *checking = (struct checking){.attempt = attempt, .checks = checks, .is_setup = is_setup};
    next_check(checking);
}

void stage_checks(struct attempt *attempt) {
    run_checks(attempt, attempt->node->verify, false);
}

void stage_setup(struct attempt *attempt) {
    run_checks(attempt, attempt->node->setup, true);
}
