#include "runner/job/checks/checks.h"

#include "runner/core/suspects.h"
#include "runner/job/checks/findings.h"
#include "runner/job/checks/gate.h"
#include "runner/job/checks/hints.h"
#include "runner/job/checks/scrutiny.h"
#include "runner/job/checks/series.h"
#include "verify/fixed_tests.h"
#include "verify/flaky.h"

#include <string.h>

struct checking {
    struct execution *execution;
    enum occasion occasion;
    struct due_checks checks;   /* none until they are first wanted; a gate's own command comes first */
    struct check_outcome *gate; /* of that command, where the job has just run it; or NULL */
    GPtrArray *outcomes, *suspects;
    struct bases *bases;
    struct due_check setup;
    bool is_for_work, carries_edits;
    bool has_looked_again;
};

static GPtrArray *keep_list(const struct checking *checking, GPtrArray *list) {
    return arena_adopt(checking->execution->arena, list, (GDestroyNotify)g_ptr_array_unref);
}

struct checking *checks_new(struct execution *execution) {
    return arena_copy(execution->arena,
                      &(struct checking){execution, .occasion = job_occasion(execution->job)},
                      sizeof(struct checking));
}

/* Before the work and long after it, only the state of the files is in question. */
static bool is_due(const struct checking *checking, const struct check *check) {
    if (checking->occasion == OCCASION_VERIFY)
        return check->kind != CHECK_REVIEW && check->kind != CHECK_APPROVAL;
    const struct execution *execution = checking->execution;
    return state_node(execution->host->recorder->state, execution->node->id)->status == STATUS_PASSED
               ? check_is_lasting(check)
               : check_looks_at_files(check);
}

static void list_checks(struct checking *checking) {
    struct execution *execution = checking->execution;
    const struct job *job = execution->job;
    struct checks verify = execution->node->verify;
    if (checking->checks.items)
        return;
    struct due_check *items = ARENA_NEW(execution->arena, struct due_check, (size_t)verify.count + 1);
    int count = 0;
    if (checking->gate || (!job_is_attempt(job) && state_check(job->attempt, verify.count + 1)))
        items[count++] = gate_due(execution);
    for (int i = 0; i < verify.count; i++)
        if (is_due(checking, &verify.items[i]))
            items[count++] = series_due(execution, &verify.items[i], i + 1);
    if (checking->gate)
        checking->gate->due = items;
    /* A probe is for one check, but that may run what those before it have built. */
    for (int i = 0; job->kind == JOB_PROBE && i < count; i++) {
        items[i].only_prepares = items[i].number != job->probe.check + 1;
        count = items[i].only_prepares ? count : i + 1;
    }
    checking->checks = (struct due_checks){items, count};
}

/* What a failure means for the job; ERROR_NONE if it only informs it. */
static enum error_code consequence(const struct checking *checking, const struct check_outcome *outcome) {
    const struct check *check = outcome->due->check;
    bool broken = g_str_equal(outcome->verdict.clause, CLAUSE_BROKEN);
    if (check->of_role && !broken)
        return ERROR_ROLE_CONTRACT_VIOLATION;
    if (!checking->is_for_work && checking->occasion != OCCASION_BASELINE)
        return broken ? ERROR_CHECK_BROKEN : ERROR_VERIFY_FAILED;
    /* If the edits under repair broke the setup, the agent must still get its chance to mend them. */
    if (!outcome->due->number)
        return checking->carries_edits ? ERROR_NONE : ERROR_CHECK_BROKEN;
    /* Before the work, a program in the project may be missing because it has yet to be written. */
    return broken && !(check->run.words.count && strchr(check->run.words.items[0], '/')) ? ERROR_CHECK_BROKEN
                                                                                         : ERROR_NONE;
}

static bool is_flaky(const struct checking *checking, const struct check_outcome *outcome,
                     const struct base_result *base) {
    const struct execution *execution = checking->execution;
    const struct attempt_state *attempt = execution->job->attempt;
    bool passed = !outcome->verdict.clause;
    if (outcome->is_flaky || checking->occasion != OCCASION_VERIFY ||
        outcome->due->check->kind != CHECK_RUN || !execution->node->prompt || !outcome->due->number ||
        !(passed || outcome_is_refusal(outcome)))
        return outcome->is_flaky;
    return (base && !base->was_cut && base->passed != passed && !checking->suspects->len) ||
           flaky_by_history(execution->host->recorder->state, attempt, outcome->due->number, passed);
}

static const char *choose_hint(struct execution *execution, const struct check_outcome *outcome) {
    if (!g_strcmp0(outcome->verdict.clause, CLAUSE_SERVICE))
        return "the service's log is in the check's output; if it fails without the change too, mend its "
               "`run` or `ready`";
    if (outcome->is_inherited)
        return "an earlier agent is at fault, so this one gets no repair. Give that one this check and "
               "`repair`, or `tests: editable` if its task is to change the tests";
    if (outcome->hint)
        return outcome->hint;
    return check_looks_at_files(outcome->due->check) ? hints_for_failure(execution, outcome->verdict.evidence)
                                                     : NULL;
}

static void record_outcome(struct checking *checking, struct check_outcome *outcome) {
    struct execution *execution = checking->execution;
    const struct verdict *verdict = &outcome->verdict;
    bool is_setup = !outcome->due->number;
    const struct base_result *base = is_setup ? NULL : bases_get(checking->bases, outcome->due);
    enum error_code code = verdict->clause ? consequence(checking, outcome) : ERROR_NONE;
    g_autofree char *message = verdict->message ? g_utf8_make_valid(verdict->message, -1) : NULL;
    outcome->tests = outcome->tests ?: outcome_tests(outcome, base ? base->results : NULL);
    execution_record(execution,
                     &(struct event){.type = EVENT_CHECK_FINISHED,
                                     .check_finished = {
                                         .number = outcome->due->number,
                                         .name = outcome->name,
                                         .kind = check_kind_name(outcome->due->check->kind),
                                         .occasion = is_setup && !code && !outcome->note ? OCCASION_SETUP
                                                                                         : checking->occasion,
                                         .status = verdict->clause ? STATUS_FAILED : STATUS_PASSED,
                                         .clause = verdict->clause,
                                         .message = message,
                                         .output = verdict->evidence,
                                         .digest = *verdict->digest.hex ? verdict->digest.hex : NULL,
                                         .tests = outcome->tests,
                                         .files = outcome->files,
                                         .flaky = is_flaky(checking, outcome, base),
                                         .inherited = outcome->is_inherited,
                                         .note = outcome->note}});
    const char *hint = code ? choose_hint(execution, outcome) : NULL;
    bool has_landed = outcome->hint && !execution->job->attempt->change;
    /* The first failure stands, so a program that a failed build never made is not the plan's fault. */
    if (code)
        execution_fail(execution, code, "the %s`%s` %s: %s%s%s%s",
                       is_setup                    ? ""
                       : outcome == checking->gate ? "command "
                                                   : "check ",
                       outcome->name, code == ERROR_CHECK_BROKEN ? "is broken" : "failed", message,
                       hint ? HINT : "", hint ?: "",
                       has_landed ? ". The change landed before this command ran, and a new run would start "
                                    "from it: `fleetrun show` names the agent's patch, for `git apply -R`"
                                  : "");
    execution->result.failure = verdict->digest;
}

static void conclude_baseline(struct checking *checking) {
    struct execution *execution = checking->execution;
    for (guint i = 0; i < checking->outcomes->len; i++)
        if (((const struct check_outcome *)checking->outcomes->pdata[i])->verdict.clause)
            return;
    execution->passed_at_baseline = execution->node->baseline == BASELINE_SKIP;
    if (!execution->passed_at_baseline)
        execution_fail(execution, ERROR_CHECK_VACUOUS,
                       "its checks pass before any work is done, so they prove nothing" HINT
                       "add a check that fails until the task is done, or use `baseline: skip`");
}

static void record_outcomes(struct checking *checking) {
    for (guint i = 0; i < checking->outcomes->len; i++)
        if (!((const struct check_outcome *)checking->outcomes->pdata[i])->due->only_prepares)
            record_outcome(checking, checking->outcomes->pdata[i]);
}

static void conclude(void *data) {
    struct checking *checking = data;
    struct execution *execution = checking->execution;
    bool is_whole = !execution->result.problem.code;
    /* A pass that has yet to be looked into is none. */
    if (is_whole || !(checking->suspects->len || checking->has_looked_again))
        record_outcomes(checking);
    if (is_whole && checking->occasion == OCCASION_BASELINE)
        conclude_baseline(checking);
    execution_continue(execution);
}

static GPtrArray *list_suspects(const struct checking *checking, bool with_writers) {
    const struct execution *execution = checking->execution;
    const struct job_host *host = execution->host;
    return keep_list(checking,
                     host->base_runs && checking->checks.count && !execution->result.problem.code
                         ? suspects_ever(host->plan, host->recorder->state, execution->job, with_writers)
                         : g_ptr_array_new());
}

/* The base is without `absent`. */
static void look_again(struct checking *checking, enum look look, const GPtrArray *suspects,
                       const GPtrArray *absent, void (*done)(void *data)) {
    struct execution *execution = checking->execution;
    struct bases *bases =
        execution->node->skips_base_run ? NULL : bases_new(execution, checking->checks, absent);
    checking->has_looked_again = true;
    scrutiny_run(execution, (struct scrutiny_request){checking->checks, checking->outcomes, suspects, bases,
                                                      look, done, checking});
}

/* From the first agent that was to write tests and has edited one that was there. */
static void look_at_writers(void *data) {
    struct checking *checking = data;
    GPtrArray *all = list_suspects(checking, true), *since = keep_list(checking, g_ptr_array_new());
    for (guint i = 0; i < all->len; i++) {
        struct change *change = all->pdata[i];
        if (since->len || (tests_are_task_of(plan_find(checking->execution->host->plan, change->node)) &&
                           edits_find_test(change->edits)))
            g_ptr_array_add(since, change);
    }
    if (since->len)
        look_again(checking, LOOK_AT_WRITERS, since, all, conclude);
    else
        conclude(checking);
}

/* A check also answers for the agents that its node needs, and a pass that was held to the original tests
 * stays so. Otherwise one agent could silence a test, and the next break what it tested. */
static void look_further_back(void *data) {
    struct checking *checking = data;
    bool is_due = job_is_attempt(checking->execution->job) || checking->suspects->len;
    GPtrArray *all = is_due ? list_suspects(checking, false) : NULL;
    if (all && all->len > checking->suspects->len)
        look_again(checking, LOOK_FURTHER_BACK, all, all, look_at_writers);
    else
        look_at_writers(checking);
}

static void scrutinize(void *data) {
    struct checking *checking = data;
    struct execution *execution = checking->execution;
    if (execution->host->base_runs && !execution->result.problem.code && !execution->node->trial)
        base_runs_keep(execution, checking->outcomes);
    if (!checking->bases && checking->suspects->len && !execution->node->skips_base_run)
        checking->bases = bases_new(execution, checking->checks, checking->suspects);
    /* A command that was made to do nothing has not shown that it runs tests, so it may not run again. */
    if (checking->gate && checking->gate->verdict.clause)
        conclude(checking);
    else
        scrutiny_run(execution,
                     (struct scrutiny_request){checking->checks, checking->outcomes, checking->suspects,
                                               checking->bases, LOOK_FIRST, look_further_back, checking});
}

static const char *label_of(const struct checking *checking) {
    return checking->is_for_work                   ? "work"
           : checking->occasion == OCCASION_VERIFY ? "check"
                                                   : occasion_names[checking->occasion];
}

void checks_run(struct checking *checking, struct subject output) {
    struct execution *execution = checking->execution;
    const struct job_host *host = execution->host;
    list_checks(checking);
    struct due_checks rest = {checking->checks.items + !!checking->gate,
                              checking->checks.count - !!checking->gate};
    checking->is_for_work = false;
    checking->outcomes = keep_list(checking, g_ptr_array_new());
    checking->suspects =
        keep_list(checking, host->base_runs && checking->checks.count
                                ? suspects_of(host->plan, host->recorder->state, execution->job)
                                : g_ptr_array_new());
    if (checking->gate)
        g_ptr_array_add(checking->outcomes, checking->gate);
    series_run(execution,
               (struct series_request){.checks = rest,
                                       .label = label_of(checking),
                                       .output = output,
                                       .verbosity = host->base_runs ? VERBOSITY_COUNTS : VERBOSITY_AS_WRITTEN,
                                       .outcomes = checking->outcomes,
                                       .arena = execution->arena,
                                       .done = scrutinize,
                                       .data = checking});
}

static void conclude_setup(void *data) {
    record_outcomes(data);
    execution_continue(((struct checking *)data)->execution);
}

void checks_run_setup(struct checking *checking, enum setup_purpose purpose, bool carries_edits) {
    struct execution *execution = checking->execution;
    checking->is_for_work = purpose == SETUP_FOR_WORK;
    checking->carries_edits = carries_edits;
    checking->setup = series_due(execution, execution->node->setup.items, 0);
    checking->outcomes = keep_list(checking, g_ptr_array_new());
    series_run(execution, (struct series_request){.checks = {&checking->setup, 1},
                                                  .label = label_of(checking),
                                                  .outcomes = checking->outcomes,
                                                  .arena = execution->arena,
                                                  .done = conclude_setup,
                                                  .data = checking});
}

bool checks_may_include_command(const struct execution *execution) {
    return execution->host->base_runs && !execution->node->prompt && execution->node->n_needs &&
           job_occasion(execution->job) == OCCASION_VERIFY &&
           (!execution->result.problem.code || execution->result.problem.code == ERROR_EXIT_NONZERO);
}

static void take_gate(void *data, struct check_outcome *outcome, bool is_gate) {
    struct checking *checking = data;
    checking->gate = is_gate ? outcome : NULL;
    /* No check follows a command that has failed, but its tests are worth recording. */
    if (outcome && (!is_gate || !outcome->succeeded))
        record_outcome(checking, outcome);
    execution_continue(checking->execution);
}

void checks_hear_command(struct checking *checking, struct subject output, struct subject errors) {
    gate_hear(checking->execution, output, errors, take_gate, checking);
}

bool checks_have_base_run(const struct job *job) {
    return suspects_will_include_own(job) && !job->node->skips_base_run &&
           checks_look_at_files(job->node->verify);
}

void checks_start_base_run(struct checking *checking) {
    list_checks(checking);
    checking->bases = bases_new(checking->execution, checking->checks, NULL);
    bases_start(checking->bases);
    execution_continue(checking->execution);
}

void checks_await_base_run(struct checking *checking) {
    if (checking->bases)
        bases_await(checking->bases, execution_continue, checking->execution);
    else
        execution_continue(checking->execution);
}

void checks_close(struct checking *checking) {
    if (checking->bases)
        bases_close(checking->bases, execution_continue, checking->execution);
    else
        execution_continue(checking->execution);
}
