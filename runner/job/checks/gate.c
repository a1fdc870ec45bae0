#include "runner/job/checks/gate.h"

#include "runner/core/suspects.h"
#include "runner/job/checks/findings.h"
#include "runner/job/checks/series.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/fixed_tests.h"

enum { SHORT_OUTPUT = 32 << 10, SHORT_SCRIPT = 16 << 10, NAME_SIZE = 80 };

/* All that the worker sees. */
struct reading {
    struct subject output, errors;
    struct check_outcome *outcome;
};

struct hearing {
    struct reading reading; /* first, so that it leads here */
    struct execution *execution;
    struct due_check due;
    void (*then)(void *data, struct check_outcome *outcome, bool is_gate);
    void *data;
};

struct due_check gate_due(struct execution *execution) {
    const struct node *node = execution->node;
    struct check check = {.kind = CHECK_RUN, .run = node->run, .timeout = node->timeout};
    struct check *kept = arena_copy(execution->arena, &check, sizeof check);
    struct due_check due = series_due(execution, kept, node->verify.count + 1);
    g_autofree char *written = node->run.script ? scope_text(&execution->scope, node->run.written, NULL)
                                                : g_strjoinv(" ", (char **)due.words);
    if (node->run.script)
        due.words =
            arena_copy(execution->arena,
                       (const char *[]){"bash", "-c", arena_string(execution->arena, written ?: ""), NULL},
                       4 * sizeof(char *));
    kept->name = arena_take(execution->arena, text_one_line(written ?: node->id, NAME_SIZE));
    return due;
}

/* The two streams were kept apart, so what this finds is only a sketch. */
static void read_output(void *data) {
    struct reading *job = data;
    job->outcome->results = results_read_output(job->output) ?: results_read_output(job->errors);
    job->outcome->idle_goal = make_idle_goal(job->output);
}

static bool needs_an_agent(const struct plan *plan, const struct node *node) {
    g_autofree bool *ancestors = plan_ancestors(plan, node);
    for (int i = 0; i < plan->n_nodes; i++)
        if (ancestors[i] && plan->nodes[i].prompt)
            return true;
    return false;
}

/* Code that exits as it is loaded leaves a runner no time to print anything. */
static bool is_known_to_test(const struct hearing *hearing) {
    const char *script = command_script(hearing->due.words);
    g_autofree char *path = script ? g_canonicalize_filename(script, hearing->execution->dir) : NULL;
    struct stat status;
    bool is_short = path && path_within(hearing->execution->host->plan->project, path) &&
                    stat(path, &status) == 0 && status.st_size <= SHORT_SCRIPT;
    g_autoptr(GBytes) content = is_short ? files_read(path) : NULL;
    bool is_text = false;
    g_autofree char *text = content ? text_decode(content, &is_text) : NULL;
    return command_only_runs_tests(hearing->due.words, hearing->reading.output) ||
           (is_text && script_only_runs_tests(text));
}

static void quote_failure(const struct hearing *hearing, struct check_outcome *outcome) {
    const struct execution *execution = hearing->execution;
    struct observation seen = {.text = hearing->reading.output.size ? hearing->reading.output
                                                                    : hearing->reading.errors,
                               .mask = execution->host->recorder->mask};
    outcome->verdict =
        (struct verdict){.clause = "exit", .message = g_strdup(execution->result.problem.message)};
    outcome->verdict.evidence = check_quote(&seen, &outcome->verdict.digest);
}

/* Its tests may be what that command built from the edited ones, which no run on another tree would undo. */
static const struct node *find_build(const struct execution *execution, const GPtrArray *suspects) {
    const struct plan *plan = execution->host->plan;
    g_autofree bool *ancestors = plan_ancestors(plan, execution->node),
                    *follows = plan_dependents(
                        plan, plan_find(plan, ((const struct change *)suspects->pdata[0])->node));
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        const struct attempt_state *attempt = state_node(execution->host->recorder->state, node->id)->attempt;
        if (ancestors[plan_index(plan, node)] && follows[plan_index(plan, node)] && !node->prompt &&
            attempt && !state_check(attempt, node->verify.count + 1))
            return node;
    }
    return NULL;
}

static void note_limits(const struct hearing *hearing, const GPtrArray *suspects, struct edits edits,
                        bool is_gate) {
    struct check_outcome *outcome = hearing->reading.outcome;
    const struct edit *edit = edits_find_test(edits);
    const struct node *build = edit && is_gate ? find_build(hearing->execution, suspects) : NULL;
    if (build)
        outcome_note(outcome,
                     "an agent %s %s, and '%s' was not run with the original; if that builds the tests, put "
                     "both commands under the agent's `verify`",
                     edit_verb(edit), edit->path, build->id);
    else if (edit && !is_gate)
        outcome_note(outcome,
                     "an agent %s %s, and this command was not run with the original, as it %s; to have "
                     "that, put the tests under the agent's `verify`",
                     edit_verb(edit), edit->path,
                     outcome->results ? "may do more than test" : "reported no tests");
}

static void conclude(void *data) {
    struct hearing *hearing = data;
    struct execution *execution = hearing->execution;
    struct check_outcome *outcome = hearing->reading.outcome;
    const char *const *words = hearing->due.words;
    bool ran_tests = outcome->results
                         ? !results_are_of_a_build(outcome->results) && !command_only_relays(words)
                         : outcome->succeeded && is_known_to_test(hearing);
    bool is_of_interest =
        ran_tests || (outcome->succeeded &&
                      (outcome->idle_goal || command_runs_make(words) || command_speaks_of_tests(words)));
    if (!is_of_interest || !needs_an_agent(execution->host->plan, execution->node)) {
        hearing->then(hearing->data, NULL, false);
        return;
    }
    outcome->root = g_strdup(execution->host->plan->project);
    outcome->dir = g_strdup(execution->dir);
    outcome->duration = g_get_real_time() - execution->job->attempt->first_started;
    g_autoptr(GPtrArray) suspects =
        suspects_of(execution->host->plan, execution->host->recorder->state, execution->job);
    struct edits edits = edits_combine(execution->arena, suspects);
    bool is_gate = ran_tests && !command_may_deploy(words);
    if (!outcome->succeeded)
        quote_failure(hearing, outcome);
    else if (findings_refuse_idling(outcome, edits, NULL))
        is_gate = true;
    else if (ran_tests || command_speaks_of_tests(words))
        note_limits(hearing, suspects, edits, is_gate);
    hearing->due.number = is_gate ? hearing->due.number : 0;
    hearing->then(hearing->data, is_gate || outcome->note ? outcome : NULL, is_gate);
}

void gate_hear(struct execution *execution, struct subject output, struct subject errors,
               void (*then)(void *data, struct check_outcome *outcome, bool is_gate), void *data) {
    struct hearing *hearing = ARENA_NEW(execution->arena, struct hearing, 1);
    *hearing = (struct hearing){{output, errors, NULL}, execution, gate_due(execution), then, data};
    struct check_outcome *outcome = hearing->reading.outcome =
        outcome_new(execution->arena, &hearing->due, hearing->due.check->name);
    outcome->succeeded = !execution->result.problem.code;
    outcome->is_sketchy = true;
    workers_run_unless(output.size + errors.size < SHORT_OUTPUT, read_output, conclude, hearing);
}
