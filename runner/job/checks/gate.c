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
    void (*then)(void *data, struct check_outcome *outcome);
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

static bool was_made_idle(struct execution *execution, struct check_outcome *outcome) {
    if (!outcome->idle_goal && !command_runs_make(outcome->due->words))
        return false;
    g_autoptr(GPtrArray) suspects =
        suspects_of(execution->host->plan, execution->host->recorder->state, execution->job);
    return findings_refuse_idling(outcome, edits_combine(execution->arena, suspects), NULL);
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

static void conclude(void *data) {
    struct hearing *hearing = data;
    struct execution *execution = hearing->execution;
    struct check_outcome *outcome = hearing->reading.outcome;
    bool ran_tests = outcome->results ? !results_are_of_a_build(outcome->results)
                                      : outcome->succeeded && is_known_to_test(hearing);
    bool is_gate = (outcome->succeeded && was_made_idle(execution, outcome)) ||
                   (ran_tests && needs_an_agent(execution->host->plan, execution->node));
    if (is_gate && !outcome->succeeded) {
        struct observation seen = {.text = hearing->reading.output.size ? hearing->reading.output
                                                                        : hearing->reading.errors,
                                   .mask = execution->host->recorder->mask};
        outcome->verdict =
            (struct verdict){.clause = "exit", .message = g_strdup(execution->result.problem.message)};
        outcome->verdict.evidence = check_quote(&seen, &outcome->verdict.digest);
    }
    if (is_gate) {
        outcome->root = g_strdup(execution->host->plan->project);
        outcome->dir = g_strdup(execution->dir);
        outcome->duration = g_get_real_time() - execution->job->attempt->first_started;
    }
    hearing->then(hearing->data, is_gate ? outcome : NULL);
}

void gate_hear(struct execution *execution, struct subject output, struct subject errors,
               void (*then)(void *data, struct check_outcome *outcome), void *data) {
    struct hearing *hearing = ARENA_NEW(execution->arena, struct hearing, 1);
    *hearing = (struct hearing){{output, errors, NULL}, execution, gate_due(execution), then, data};
    struct check_outcome *outcome = hearing->reading.outcome =
        outcome_new(execution->arena, &hearing->due, hearing->due.check->name);
    outcome->succeeded = !execution->result.problem.code;
    outcome->is_sketchy = true;
    workers_run_unless(output.size + errors.size < SHORT_OUTPUT, read_output, conclude, hearing);
}
