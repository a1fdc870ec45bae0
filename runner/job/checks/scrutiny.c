#include "runner/job/checks/scrutiny.h"

#include "runner/job/checks/findings.h"
#include "runner/job/checks/side_run.h"
#include "verify/fixed_tests.h"
#include "verify/repair.h"

/* Each costs a run of the tests. */
enum { MAX_FILES_SPARED = 3 };

struct scrutiny {
    struct execution *execution;
    struct scrutiny_request request;
    size_t step;
    GPtrArray *held;   /* the outcomes that passed, and that the original tests have a say in */
    GPtrArray *wanted; /* those that the side run is for */
    struct side_run *run;
    struct edits edits; /* of the suspects */
    struct restoration *restoration;
    GPtrArray *originals; /* the outcomes with the original tests, or NULL */
    guint spared;         /* how many files have been tried as the one that a pass depends on */
    const struct restored *decisive;
    GPtrArray *named;       /* the outcomes of a run that only asked for names, or NULL */
    GPtrArray *cleared;     /* those that have passed with the whole of the tests put back */
    struct scrutiny *whole; /* which tried that, or NULL */
};

static void advance(void *data);
static struct scrutiny *scrutiny_new(struct execution *execution, struct scrutiny_request request);

/* The change of the agent whose attempt this is, if it has edits. */
static struct change *own_change(const struct scrutiny *scrutiny) {
    const struct job *job = scrutiny->execution->job;
    struct change *change = job->node->prompt && job_is_attempt(job) ? job->attempt->change : NULL;
    return change && change->edits.count ? change : NULL;
}

static GPtrArray *select_outcomes(struct scrutiny *scrutiny, const GPtrArray *among,
                                  bool (*test)(const struct scrutiny *scrutiny,
                                               const struct check_outcome *outcome)) {
    g_ptr_array_set_size(scrutiny->wanted, 0);
    for (guint i = 0; i < among->len; i++)
        if (test(scrutiny, among->pdata[i]))
            g_ptr_array_add(scrutiny->wanted, among->pdata[i]);
    return scrutiny->wanted->len ? scrutiny->wanted : NULL;
}

/* Runs the wanted checks, after the commands before them, on the job's tree with `extra` on top. */
static bool run_aside(struct scrutiny *scrutiny, const char *label, struct change *extra, bool with_own) {
    const struct job *job = scrutiny->execution->job;
    const struct check_outcome *last = scrutiny->wanted->pdata[scrutiny->wanted->len - 1];
    const struct due_check *first = scrutiny->request.checks.items;
    struct due_check *commands =
        ARENA_NEW(scrutiny->execution->arena, struct due_check, (size_t)(last->due - first) + 1);
    int count = 0;
    for (const struct due_check *due = first; due <= last->due; due++)
        if (due->check->kind == CHECK_RUN)
            commands[count++] = *due;
    struct side_request request = {g_ptr_array_copy(job->layers, NULL, NULL),
                                   job->probe.absent ? g_ptr_array_copy(job->probe.absent, NULL, NULL)
                                                     : g_ptr_array_new(),
                                   {.checks = {commands, count},
                                    .label = label,
                                    .verbosity = extra ? VERBOSITY_NAMES : VERBOSITY_COUNTS,
                                    .done = advance,
                                    .data = scrutiny}};
    if (with_own && job_occasion(job) == OCCASION_VERIFY && job->attempt->change)
        g_ptr_array_add(request.layers, job->attempt->change);
    if (extra)
        g_ptr_array_add(request.layers, extra);
    scrutiny->run = side_run_start(scrutiny->execution, request);
    return true;
}

static bool run_originals(struct scrutiny *scrutiny, const char *label, const struct restored *spared) {
    return run_aside(scrutiny, label,
                     restoration_change(scrutiny->restoration, scrutiny->execution->arena, spared), true);
}

static struct evidence evidence_for(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    const struct check_outcome *original = outcome_find(scrutiny->originals, outcome->due);
    return (struct evidence){.outcome = outcome,
                             .original = findings_only_surprise(original) ? NULL : original,
                             .base = bases_get(scrutiny->request.bases, outcome->due),
                             .restoration = scrutiny->restoration,
                             .decisive = scrutiny->decisive,
                             .suspects = scrutiny->request.suspects,
                             .edits = scrutiny->edits,
                             .node = scrutiny->execution->node,
                             .own = own_change(scrutiny),
                             .carried = scrutiny->execution->carried,
                             .repaired = repair_subject(scrutiny->execution->job->attempt),
                             .is_second_look = scrutiny->request.look != LOOK_FIRST};
}

/* Each step says whether it has started something, which will call `advance`. */

static bool has_failed(G_GNUC_UNUSED const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    return outcome->verdict.clause;
}

/* A second run costs less than a repair. */
static bool rerun_failures(struct scrutiny *scrutiny) {
    const struct job *job = scrutiny->execution->job;
    bool may_help = scrutiny->request.look == LOOK_FIRST && job->node->prompt &&
                    job_occasion(job) == OCCASION_VERIFY &&
                    repair_may_follow(&job->node->repair, job->attempt) &&
                    select_outcomes(scrutiny, scrutiny->request.outcomes, has_failed);
    for (guint i = 0; may_help && i < scrutiny->wanted->len; i++) {
        const struct check_outcome *outcome = scrutiny->wanted->pdata[i];
        may_help = outcome->due->check->kind == CHECK_RUN && outcome_is_refusal(outcome);
    }
    return may_help && run_aside(scrutiny, "again", NULL, true);
}

/* Exchanges each failure in `outcomes` for the side run's outcome, if that is a pass. */
static void take_passes(struct scrutiny *scrutiny, const GPtrArray *outcomes) {
    for (guint i = 0; scrutiny->run && i < scrutiny->wanted->len; i++) {
        struct check_outcome *outcome = scrutiny->wanted->pdata[i],
                             *failure = outcome_find(outcomes, outcome->due),
                             *again = outcome_find(scrutiny->run->outcomes, outcome->due);
        if (again->verdict.clause)
            continue;
        struct check_outcome passed = *again;
        passed.due = failure->due;
        *again = *failure;
        *failure = passed;
        outcome->is_flaky = true;
    }
}

static bool may_be_held(G_GNUC_UNUSED const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    return !outcome->verdict.clause && !outcome->due->only_prepares &&
           check_may_run_tests(outcome->due->check, outcome->due->words);
}

static bool find_originals(struct scrutiny *scrutiny) {
    take_passes(scrutiny, scrutiny->request.outcomes);
    scrutiny->run = NULL;
    if (!scrutiny->request.suspects->len ||
        !select_outcomes(scrutiny, scrutiny->request.outcomes, may_be_held))
        return false;
    scrutiny->edits = edits_combine(scrutiny->execution->arena, scrutiny->request.suspects);
    scrutiny->restoration = restoration_find(scrutiny->execution, scrutiny->request.suspects,
                                             scrutiny->request.look == LOOK_AT_WHOLE, advance, scrutiny);
    return true;
}

static bool is_needless(const struct scrutiny *scrutiny) {
    const GArray *files = scrutiny->restoration->files;
    const struct change *own = own_change(scrutiny);
    if (scrutiny->request.look != LOOK_FURTHER_BACK)
        return false;
    for (guint i = 0; i < files->len; i++)
        if (!own || !g_str_equal(g_array_index(files, struct restored, i).first_author, own->node))
            return false;
    return true;
}

static bool hold_outcomes(struct scrutiny *scrutiny) {
    if (!scrutiny->restoration)
        return false;
    execution_fault(scrutiny->execution, g_steal_pointer(&scrutiny->restoration->error));
    for (guint i = 0; i < scrutiny->wanted->len && !is_needless(scrutiny); i++)
        if (!findings_spare(scrutiny->wanted->pdata[i], scrutiny->edits))
            g_ptr_array_add(scrutiny->held, scrutiny->wanted->pdata[i]);
    return false;
}

static bool run_base(struct scrutiny *scrutiny) {
    if (!scrutiny->held->len || !scrutiny->request.bases)
        return false;
    bases_obtain(scrutiny->request.bases, scrutiny->held, advance, scrutiny);
    return true;
}

static bool needs_second_run(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    return scrutiny->restoration->files->len || findings_are_unclear(evidence_for(scrutiny, outcome));
}

static bool try_originals(struct scrutiny *scrutiny) {
    return select_outcomes(scrutiny, scrutiny->held, needs_second_run) &&
           run_originals(scrutiny, "original", NULL);
}

static bool take_originals(struct scrutiny *scrutiny) {
    scrutiny->originals = scrutiny->run ? scrutiny->run->outcomes : NULL;
    return false;
}

static bool is_accused(struct evidence evidence) {
    return findings_blame_edits(evidence) || findings_object(evidence);
}

static bool may_suffer_from_mix(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    return scrutiny->restoration->whole && scrutiny->restoration->files->len &&
           !(outcome->results && outcome->results->counts[TEST_FAILED]) &&
           is_accused(evidence_for(scrutiny, outcome));
}

static struct scrutiny *prepare_look(struct scrutiny *scrutiny, enum look look, const GPtrArray *outcomes,
                                     const GPtrArray *suspects) {
    struct scrutiny_request request = scrutiny->request;
    struct bases *bases = request.bases ? bases_new(scrutiny->execution, request.checks, suspects) : NULL;
    return scrutiny_new(scrutiny->execution, (struct scrutiny_request){request.checks, outcomes, suspects,
                                                                       bases, look, advance, scrutiny});
}

/* Old tests beside newer ones are a state that nobody made. If the code passes the tests that there were
 * before all those edits, it owes nothing to them. */
static bool try_whole(struct scrutiny *scrutiny) {
    if (!select_outcomes(scrutiny, scrutiny->held, may_suffer_from_mix))
        return false;
    scrutiny->whole = prepare_look(scrutiny, LOOK_AT_WHOLE, scrutiny->wanted, scrutiny->restoration->whole);
    g_idle_add_once(advance, scrutiny->whole);
    return true;
}

static bool clear_outcomes(struct scrutiny *scrutiny) {
    for (guint i = 0; i < scrutiny->held->len; i++) {
        struct check_outcome *outcome = scrutiny->held->pdata[i];
        if (is_accused(evidence_for(scrutiny, outcome)))
            continue;
        findings_apply(outcome, evidence_for(scrutiny, outcome));
        g_ptr_array_add(scrutiny->cleared, outcome);
    }
    return false;
}

/* That says nothing of what a later suspect did to the newer tests. */
static bool judge_rest(struct scrutiny *scrutiny) {
    const GPtrArray *cleared = scrutiny->whole ? scrutiny->whole->cleared : NULL;
    for (guint i = 0; cleared && i < cleared->len; i++)
        g_ptr_array_remove(scrutiny->held, cleared->pdata[i]);
    if (!cleared || !cleared->len || !scrutiny->restoration->rest->len)
        return false;
    g_idle_add_once(advance, prepare_look(scrutiny, LOOK_AT_REST, cleared, scrutiny->restoration->rest));
    return true;
}

static bool depends_on_edits(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    return findings_blame_edits(evidence_for(scrutiny, outcome));
}

/* What failed on the base as well needs no second opinion. */
static bool may_be_fluke(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    struct evidence evidence = evidence_for(scrutiny, outcome);
    return findings_blame_edits(evidence) && outcome_is_refusal(evidence.original) &&
           !findings_match_base(evidence);
}

static bool confirm_originals(struct scrutiny *scrutiny) {
    return select_outcomes(scrutiny, scrutiny->held, may_be_fluke) &&
           run_originals(scrutiny, "original-again", NULL);
}

static bool note_flukes(struct scrutiny *scrutiny) {
    take_passes(scrutiny, scrutiny->originals);
    return false;
}

/* Leaves one edit in place at a time, until that is enough for a pass. */
static bool find_decisive_edit(struct scrutiny *scrutiny) {
    const GArray *files = scrutiny->restoration ? scrutiny->restoration->files : NULL;
    bool passed = scrutiny->run && files;
    for (guint i = 0; passed && i < scrutiny->wanted->len; i++) {
        struct evidence evidence = evidence_for(scrutiny, scrutiny->wanted->pdata[i]);
        evidence.original = outcome_find(scrutiny->run->outcomes, evidence.outcome->due);
        passed = !findings_blame_edits(evidence);
    }
    if (passed)
        scrutiny->decisive = &g_array_index(files, struct restored, scrutiny->spared - 1);
    if (passed || !files || files->len < 2 || scrutiny->spared == MIN(files->len, MAX_FILES_SPARED) ||
        !job_is_attempt(scrutiny->execution->job) ||
        !select_outcomes(scrutiny, scrutiny->held, depends_on_edits))
        return false;
    scrutiny->step--;
    return run_originals(scrutiny, "original-but-one",
                         &g_array_index(files, struct restored, scrutiny->spared++));
}

static bool rests_on_doubtful_base(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    struct evidence evidence = evidence_for(scrutiny, outcome);
    return evidence.base && (!evidence.base->was_alone || scrutiny->restoration->exempt.edits.count) &&
           !findings_blame_edits(evidence) && findings_object(evidence);
}

/* The first may have shared a port with the agent's own tests, or the user may have removed a test since. And
 * what goes with an edit that the plan allows is not missing. */
static bool repeat_base(struct scrutiny *scrutiny) {
    if (!select_outcomes(scrutiny, scrutiny->held, rests_on_doubtful_base))
        return false;
    bases_repeat(scrutiny->request.bases, scrutiny->wanted, &scrutiny->restoration->exempt, advance,
                 scrutiny);
    return true;
}

static bool may_be_inherited(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    const struct execution *execution = scrutiny->execution;
    return execution->node->prompt && job_is_attempt(execution->job) &&
           scrutiny->request.suspects->pdata[0] != execution->job->attempt->change &&
           is_accused(evidence_for(scrutiny, outcome));
}

/* An agent can mend what it broke, though only another's edit hid that. The rest is not its to repair. */
static bool try_without_own(struct scrutiny *scrutiny) {
    return select_outcomes(scrutiny, scrutiny->held, may_be_inherited) && own_change(scrutiny) &&
           run_aside(scrutiny, "inherited",
                     restoration_change(scrutiny->restoration, scrutiny->execution->arena, NULL), false);
}

static bool conclude(struct scrutiny *scrutiny) {
    for (guint i = 0; i < scrutiny->wanted->len; i++) {
        struct check_outcome *outcome = scrutiny->wanted->pdata[i];
        struct evidence evidence = evidence_for(scrutiny, outcome);
        evidence.original =
            scrutiny->run ? outcome_find(scrutiny->run->outcomes, outcome->due) : evidence.original;
        outcome->is_inherited = is_accused(evidence);
    }
    for (guint i = 0; i < scrutiny->held->len; i++)
        findings_apply(scrutiny->held->pdata[i], evidence_for(scrutiny, scrutiny->held->pdata[i]));
    return false;
}

static bool doubts_writers(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    return findings_doubt_writers(evidence_for(scrutiny, outcome));
}

static bool ask_for_names(struct scrutiny *scrutiny) {
    return select_outcomes(scrutiny, scrutiny->held, doubts_writers) &&
           run_aside(scrutiny, "named", ARENA_NEW(scrutiny->execution->arena, struct change, 1), true);
}

static bool did_not_load(const struct scrutiny *scrutiny, const struct check_outcome *outcome) {
    struct evidence evidence = evidence_for(scrutiny, outcome);
    return evidence.original && results_have_load_error(evidence.original->results) &&
           !scrutiny->restoration->exempt.edits.count && findings_blame_edits(evidence);
}

static bool count_on_base(struct scrutiny *scrutiny) {
    scrutiny->named = scrutiny->run ? scrutiny->run->outcomes : NULL;
    if (!scrutiny->request.bases || !select_outcomes(scrutiny, scrutiny->held, did_not_load))
        return false;
    bases_obtain(scrutiny->request.bases, scrutiny->wanted, advance, scrutiny);
    return true;
}

static bool conclude_on_writers(struct scrutiny *scrutiny) {
    const struct node *node = scrutiny->execution->node;
    bool is_of_others = node->prompt && job_is_attempt(scrutiny->execution->job) &&
                        !(own_change(scrutiny) && node->tests == TESTS_FIXED && tests_are_task_of(node));
    for (guint i = 0; i < scrutiny->held->len; i++) {
        struct check_outcome *outcome = scrutiny->held->pdata[i];
        findings_apply_to_writers(outcome, outcome_find(scrutiny->named, outcome->due) ?: outcome,
                                  evidence_for(scrutiny, outcome));
        outcome->is_inherited = outcome->verdict.clause && is_of_others;
    }
    return false;
}

typedef bool step(struct scrutiny *scrutiny);

static step *const usual_steps[] = {
    rerun_failures,     find_originals, hold_outcomes,   run_base,          try_originals,
    take_originals,     try_whole,      judge_rest,      confirm_originals, note_flukes,
    find_decisive_edit, repeat_base,    try_without_own, conclude,          NULL};
static step *const steps_for_whole[] = {find_originals, hold_outcomes, run_base,       try_originals,
                                        take_originals, repeat_base,   clear_outcomes, NULL};
static step *const steps_for_writers[] = {find_originals, hold_outcomes, try_originals,       take_originals,
                                          ask_for_names,  count_on_base, conclude_on_writers, NULL};

static void advance(void *data) {
    struct scrutiny *scrutiny = data;
    struct execution *execution = scrutiny->execution;
    step *const *steps = scrutiny->request.look == LOOK_AT_WHOLE     ? steps_for_whole
                         : scrutiny->request.look == LOOK_AT_WRITERS ? steps_for_writers
                                                                     : usual_steps;
    if (scrutiny->run && scrutiny->run->problem.code)
        execution_fail(execution, scrutiny->run->problem.code, "%s", scrutiny->run->problem.message);
    while (steps[scrutiny->step] && !execution->result.problem.code) {
        /* With no change to judge, the checks stand as they are. */
        if (execution->stop_reason && scrutiny->request.suspects->len)
            execution_abort(execution, execution->stop_reason);
        else if (steps[scrutiny->step++](scrutiny))
            return;
        scrutiny->run = NULL;
    }
    scrutiny->request.done(scrutiny->request.data);
}

static struct scrutiny *scrutiny_new(struct execution *execution, struct scrutiny_request request) {
    GDestroyNotify free_list = (GDestroyNotify)g_ptr_array_unref;
    struct scrutiny scrutiny = {.execution = execution,
                                .request = request,
                                .held = arena_adopt(execution->arena, g_ptr_array_new(), free_list),
                                .cleared = arena_adopt(execution->arena, g_ptr_array_new(), free_list),
                                .wanted = arena_adopt(execution->arena, g_ptr_array_new(), free_list)};
    return arena_copy(execution->arena, &scrutiny, sizeof scrutiny);
}

void scrutiny_run(struct execution *execution, struct scrutiny_request request) {
    advance(scrutiny_new(execution, request));
}
