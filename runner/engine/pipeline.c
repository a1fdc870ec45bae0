/* The stages that every attempt goes through, and which of them apply. */
#include "runner/engine/attempt.h"

#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "spec/text/path.h"
#include "verify/policy.h"

static void hold_to_policy(struct attempt *attempt, const struct command *command) {
    g_autoptr(Invocation) invocation =
        command->words.count || command->script ? attempt_invocation(attempt, command, NULL) : NULL;
    g_autofree char *refusal = invocation
                                   ? policy_refuses_command(&attempt->run->plan->fleet.policy,
                                                            (const char *const *)invocation->argv->pdata)
                                   : NULL;
    if (refusal)
        attempt_fail(attempt, ERROR_POLICY_DENIED, "%s", refusal);
}

/* All of a node's programs are looked at first, so that no agent is paid for work that could not be checked.
 */
static void stage_police(struct attempt *attempt) {
    const struct node *node = attempt->node;
    hold_to_policy(attempt, &node->run);
    for (int i = 0; i < node->setup.count + node->verify.count; i++)
        hold_to_policy(attempt, i < node->setup.count ? &node->setup.items[i].run
                                                      : &node->verify.items[i - node->setup.count].run);
    const struct agent *agent = attempt->post.assignment ? attempt->post.assignment->agent : NULL;
    g_autofree char *refusal =
        agent ? policy_denies_program(&attempt->run->plan->fleet.policy, agent->run.words.count
                                                                             ? agent->run.words.items[0]
                                                                             : agent_kinds[agent->uses].name)
              : NULL;
    if (refusal)
        attempt_fail(attempt, ERROR_POLICY_DENIED, "%s", refusal);
    attempt_next(attempt);
}

static bool limits_programs(const struct attempt *attempt) {
    const struct policy *policy = &attempt->run->plan->fleet.policy;
    return policy->allow_programs.items || policy->deny_programs.count;
}

static bool is_launched(const struct attempt *attempt) {
    return attempt->run->plan->fleet.launcher;
}

bool attempt_has_workspaces(const struct attempt *attempt) {
    return attempt->run->project &&
           (attempt->node->isolated || attempt->layers->len || attempt->state->change || attempt->probe ||
            (attempt->post.recorded && attempt->post.recorded->change));
}

static void stage_prepare(struct attempt *attempt) {
    struct run *run = attempt->run;
    g_autoptr(GError) error = NULL;
    g_autofree char *dir =
        attempt->node->dir ? scope_text(&attempt->scope, attempt->node->dir, &error) : NULL;
    attempt->dir = dir ? arena_take(attempt->arena, path_resolve(dir, attempt->node->unit->dir))
                       : attempt->node->unit->dir;
    if (error)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", error->message);
    else if (!plan_may_reach(run->plan, attempt->dir))
        attempt_fail(attempt, ERROR_POLICY_DENIED, OUT_OF_BOUNDS, attempt->dir, run->plan->bounds->project);
    if (run->options->recording)
        replay_prepare(attempt);
    if (run->project && !attempt->layers) {
        const struct change *change = attempt->state->change;
        attempt->layers = arena_adopt(attempt->arena,
                                      change ? ledger_bases(run, change) : ledger_layers(run, attempt->node),
                                      (GDestroyNotify)g_ptr_array_unref);
    }
    if (!error && attempt_has_workspaces(attempt) && !is_launched(attempt)) {
        attempt->backend = project_choose(run->project, attempt->node->backend, &error);
        if (error)
            attempt_fail(attempt, ERROR_POLICY_DENIED, "%s", error->message);
    }
    attempt_next(attempt);
}

static void wait_for_disk(void *data) {
    struct attempt *attempt = data;
    /* A resume needs the cache's lists of inputs to tell this work from an edit. */
    if (attempt->run->cache_context.cache)
        cache_flush(attempt->run->cache_context.cache);
    if (!attempt->save_error && attempt->run->recorder->journal)
        journal_sync(attempt->run->recorder->journal, &attempt->save_error);
}

/* An agent's work is paid for, so nothing builds on it until it would outlast a power cut. */
void attempt_save(struct attempt *attempt, void (*then)(void *attempt)) {
    recorder_commit(attempt->run->recorder, &attempt->save_error);
    workers_run(wait_for_disk, then, attempt);
}

static void after_saving_work(void *data) {
    struct attempt *attempt = data;
    if (attempt->save_error)
        attempt_fault(attempt, g_steal_pointer(&attempt->save_error));
    attempt_next(attempt);
}

static void stage_save(struct attempt *attempt) {
    attempt_save(attempt, after_saving_work);
}

static bool always(G_GNUC_UNUSED const struct attempt *attempt) {
    return true;
}

static bool is_replayed(const struct attempt *attempt) {
    return attempt->post.recorded;
}

static bool does_work(const struct attempt *attempt) {
    return !attempt_is_cached(attempt) && !is_replayed(attempt);
}

static bool rebuilds_in_tree(const struct attempt *attempt) {
    return attempt->lookup && attempt->node->outputs.count && !attempt->workspace && does_work(attempt);
}

/* An agent's files are kept as it finds them, and a command's as its checks do. */
static bool has_files_to_keep(const struct attempt *attempt) {
    const struct run *run = attempt->run;
    return run->project && run->kept_globs && (run->plan->has_agents || attempt->node->trial) &&
           !run->options->recording && !attempt->rechecked && !node_is_reviewer(attempt->node) &&
           (attempt->node->prompt || attempt->node->trial
                ? attempt->phase == PHASE_PREPARE
                : attempt->phase == PHASE_VERIFY && checks_look_at_files(attempt->node->verify));
}

static bool must_stay_steady(const struct attempt *attempt) {
    const struct run *run = attempt->run;
    return attempt->node->trial && attempt->node->inputs.count && run->project && run->input_stamps &&
           !run->options->recording && !attempt->rechecked && attempt->code != ERROR_ABORTED;
}

static bool is_to_review(const struct attempt *attempt) {
    return node_gives_verdict(attempt->node) && does_work(attempt);
}

static bool needs_workspace(const struct attempt *attempt) {
    return attempt->backend && (attempt->phase == PHASE_WORK || checks_look_at_files(attempt->node->verify));
}

static bool has_setup(const struct attempt *attempt) {
    return attempt->workspace && attempt->node->setup.count &&
           !(attempt->phase == PHASE_WORK && !does_work(attempt));
}

static bool holds_workspace(const struct attempt *attempt) {
    return attempt->workspace || attempt->holds_gate;
}

static bool has_files_to_audit(const struct attempt *attempt) {
    return attempt->work_ended &&
           (attempt->workspace || (attempt->node->outputs.count && does_work(attempt)));
}

static bool has_ended_work(const struct attempt *attempt) {
    return attempt->work_ended;
}

static bool was_paid_for(const struct attempt *attempt) {
    return attempt->node->prompt && !is_replayed(attempt);
}

static bool in_phase(const struct attempt *attempt, enum phase phase) {
    if (phase == PHASE_PREPARE)
        return true;
    if (attempt->rechecked || !attempt->state->index)
        return phase == (attempt->rechecked ? PHASE_RECHECK : PHASE_BASELINE);
    return phase == PHASE_WORK ? !attempt->state->resumed
                               : phase == PHASE_VERIFY && attempt->node->verify.count;
}

#define CHECKS_ON_A_FRESH_WORKSPACE(phase)                                                                   \
    {phase, stage_open_workspace, needs_workspace, false}, {phase, stage_setup, has_setup, false},           \
        {phase, stage_checks, always, false}, {                                                              \
        phase, stage_close_workspace, holds_workspace, true                                                  \
    }

static const struct stage {
    enum phase phase;
    void (*run)(struct attempt *attempt);
    bool (*applies)(const struct attempt *attempt);
    bool tidies; /* runs even after a failure or a halt */
} stages[] = {
    {PHASE_PREPARE, stage_prepare, always, false},
    {PHASE_PREPARE, stage_police, limits_programs, false},
    {PHASE_PREPARE, stage_steady, must_stay_steady, false},
    {PHASE_PREPARE, stage_keep, has_files_to_keep, false},
    {PHASE_PREPARE, stage_launch, is_launched, false}, /* concludes the attempt itself */
    CHECKS_ON_A_FRESH_WORKSPACE(PHASE_BASELINE),
    {PHASE_WORK, stage_brief, is_to_review, false},
    {PHASE_WORK, stage_open_workspace, needs_workspace, false},
    {PHASE_WORK, stage_setup, has_setup, false},
    {PHASE_WORK, stage_settle, has_setup, false},
    {PHASE_WORK, stage_restore, attempt_is_cached, false},
    {PHASE_WORK, stage_clear, rebuilds_in_tree, false},
    {PHASE_WORK, stage_work, does_work, false},
    {PHASE_WORK, stage_replay, is_replayed, false},
    {PHASE_WORK, stage_audit, has_files_to_audit, true},
    {PHASE_WORK, stage_close_workspace, holds_workspace, true},
    {PHASE_WORK, stage_steady, must_stay_steady, true},
    {PHASE_WORK, stage_record_work, has_ended_work, true},
    {PHASE_VERIFY, stage_save, was_paid_for, false},
    {PHASE_VERIFY, stage_keep, has_files_to_keep, false},
    CHECKS_ON_A_FRESH_WORKSPACE(PHASE_VERIFY),
    {PHASE_VERIFY, stage_steady, must_stay_steady, true},
    CHECKS_ON_A_FRESH_WORKSPACE(PHASE_RECHECK),
};

void attempt_next(struct attempt *attempt) {
    while (attempt->stage < G_N_ELEMENTS(stages)) {
        const struct stage *stage = &stages[attempt->stage++];
        attempt->phase = stage->phase;
        if (!in_phase(attempt, stage->phase) || !stage->applies(attempt))
            continue;
        if (!stage->tidies && attempt->run->halt_reason)
            attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason);
        if (stage->tidies || !attempt->code) {
            stage->run(attempt);
            return;
        }
    }
    attempt_conclude(attempt);
}
