#include "spec/event/trials.h"

static bool exceeds(const struct usage *used, struct budget budget) {
    return (budget.cost > 0 && used->cost > budget.cost) ||
           (budget.tokens && used->input_tokens + used->output_tokens > budget.tokens);
}

/* With no budget of its own, an attempt is stopped at a share of the run's, which says nothing of it. */
static bool lacked_its_share(const struct node_state *trial) {
    return trial->problem.code == ERROR_BUDGET_EXCEEDED &&
           !exceeds(&trial->attempt->usage, budget_decode(json_object_get(trial->definition, "budget")));
}

bool trial_is_scored(const struct node_state *trial) {
    return trial->status == STATUS_PASSED ||
           (state_has_verdict(trial) && trial->attempt && trial->problem.code != ERROR_SPAWN_FAILED &&
            trial->problem.code != ERROR_CHECK_BROKEN && !lacked_its_share(trial));
}

bool trial_is_pending(const struct node_state *trial) {
    return trial->status != STATUS_SKIPPED && !trial_is_scored(trial);
}

bool trial_passed_at_once(const struct node_state *trial) {
    const struct attempt_state *attempt = trial->attempt;
    while (attempt && attempt->kind != ATTEMPT_REPAIR)
        attempt = attempt->previous;
    return trial->status == STATUS_PASSED && !attempt;
}

static bool lasted_longer(const struct attempt_state *attempt, const json_t *limit) {
    gint64 duration;
    return duration_parse(json_string_value(limit) ?: "", &duration) &&
           attempt->finished - attempt->started > duration;
}

static bool felt_time_limit(const struct attempt_state *attempt, const json_t *limit) {
    return attempt->problem.code == ERROR_TIMEOUT || lasted_longer(attempt, limit);
}

static bool felt_check_limits(const struct attempt_state *attempt, const json_t *limits) {
    for (const struct check_result *check = attempt->checks; check; check = check->next)
        if (g_strcmp0(check->clause, CLAUSE_ENDING) == 0)
            return true;
    const char *name;
    json_t *limit;
    json_object_foreach((json_t *)limits, name, limit) {
        if (lasted_longer(attempt, limit))
            return true;
    }
    return false;
}

static bool felt_budget(const struct attempt_state *attempt, const json_t *limit) {
    return attempt->problem.code == ERROR_BUDGET_EXCEEDED || exceeds(&attempt->usage, budget_decode(limit));
}

static bool felt_retries(const struct attempt_state *attempt, G_GNUC_UNUSED const json_t *limit) {
    return error_is_crash(attempt->problem.code);
}

const char *trial_felt_limit(const struct node_state *trial, const json_t *definition) {
    static const struct {
        const char *key;
        bool (*felt)(const struct attempt_state *attempt, const json_t *limit);
    } limits[] = {{"timeout", felt_time_limit},
                  {"idle_timeout", felt_time_limit},
                  {"check_timeouts", felt_check_limits},
                  {"budget", felt_budget},
                  {"retries", felt_retries}};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        const json_t *old = json_object_get(trial->definition, limits[i].key),
                     *new = json_object_get(definition, limits[i].key);
        for (const struct attempt_state *attempt = trial->attempt; attempt && !json_same(old, new);
             attempt = attempt->previous)
            if (limits[i].felt(attempt, new))
                return limits[i].key;
    }
    return NULL;
}

void tally_add(struct tally *tally, const struct node_state *trial) {
    tally->count++;
    tally->scored += trial_is_scored(trial);
    tally->pending += trial_is_pending(trial);
    tally->passed += trial->status == STATUS_PASSED;
    tally->passed_at_once += trial_passed_at_once(trial);
}

struct tally tally_of(const struct node_state *node) {
    struct tally tally = {0};
    for (guint i = 0; node->children && i < node->children->len; i++)
        tally_add(&tally, node->children->pdata[i]);
    return tally;
}
