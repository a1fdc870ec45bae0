/* The stages that every attempt goes through, and which of them apply. */
#include "runner/engine/attempt.h"

#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

static void stage_prepare(struct attempt *attempt) {
    struct run *run = attempt->run;
    g_autoptr(GError) error = NULL;
    g_autofree char *dir =
        attempt->node->dir ? scope_text(&attempt->scope, attempt->node->dir, &error) : NULL;
    attempt->dir = dir ? arena_take(attempt->arena, path_resolve(dir, run->plan->dir)) : run->plan->dir;
    if (error)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", error->message);
    if (run->site && !attempt->layers) {
        const struct change *change = attempt->state->change;
        attempt->layers = arena_adopt(
            attempt->arena, change ? ledger_bases(run, change) : ledger_layers(run, attempt->node, NULL),
            (GDestroyNotify)g_ptr_array_unref);
    }
    if (!error && run->site && (attempt->node->isolated || attempt->layers->len || attempt->state->change)) {
        attempt->workspace = site_choose(run->site, attempt->node->workspace, &error);
        if (error)
            attempt_fail(attempt, ERROR_POLICY_DENIED, "%s", error->message);
    }
    attempt_next(attempt);
}

static void wait_for_disk(void *data) {
    struct attempt *attempt = data;
    if (!attempt->save_error)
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

static bool needs_view(const struct attempt *attempt) {
    return attempt->workspace &&
           (attempt->phase == PHASE_WORK || checks_look_at_files(attempt->node->verify));
}

static bool has_setup(const struct attempt *attempt) {
    return attempt->view && attempt->node->setup.count;
}

static bool holds_view(const struct attempt *attempt) {
    return attempt->view || attempt->holds_gate;
}

static bool has_files_to_audit(const struct attempt *attempt) {
    return attempt->work_ended && (attempt->view || attempt->node->outputs.count);
}

static bool has_ended_work(const struct attempt *attempt) {
    return attempt->work_ended;
}

static bool is_agent(const struct attempt *attempt) {
    return attempt->node->prompt;
}

static bool in_phase(const struct attempt *attempt, enum phase phase) {
    if (attempt->rechecked || phase == PHASE_RECHECK)
        return phase == PHASE_PREPARE || (attempt->rechecked && phase == PHASE_RECHECK);
    if (phase == PHASE_BASELINE)
        return attempt->node->baseline && !attempt->state->previous && !attempt->state->resumed;
    if (phase == PHASE_WORK)
        return !attempt->satisfied && !attempt->state->resumed;
    return phase == PHASE_PREPARE || (!attempt->satisfied && attempt->node->verify.count);
}

#define CHECKS_ON_A_FRESH_VIEW(phase)                                                                        \
    {phase, stage_open_view, needs_view, false}, {phase, stage_setup, has_setup, false},                     \
        {phase, stage_checks, always, false}, {                                                              \
        phase, stage_close_view, holds_view, true                                                            \
    }

static const struct stage {
    enum phase phase;
    void (*run)(struct attempt *attempt);
    bool (*applies)(const struct attempt *attempt);
    bool tidies; /* runs even after a failure or a halt */
} stages[] = {
    {PHASE_PREPARE, stage_prepare, always, false},
    CHECKS_ON_A_FRESH_VIEW(PHASE_BASELINE),
    {PHASE_WORK, stage_open_view, needs_view, false},
    {PHASE_WORK, stage_setup, has_setup, false},
    {PHASE_WORK, stage_settle, has_setup, false},
    {PHASE_WORK, stage_work, always, false},
    {PHASE_WORK, stage_audit, has_files_to_audit, true},
    {PHASE_WORK, stage_close_view, holds_view, true},
    {PHASE_WORK, stage_record_work, has_ended_work, true},
    {PHASE_VERIFY, stage_save, is_agent, false},
    CHECKS_ON_A_FRESH_VIEW(PHASE_VERIFY),
    CHECKS_ON_A_FRESH_VIEW(PHASE_RECHECK),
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
