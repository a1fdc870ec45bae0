#include "runner/job/prepare.h"

#include "runner/job/invoke.h"
#include "spec/text/path.h"
#include "verify/policy.h"

void prepare_folder(struct execution *execution) {
    const struct node *node = execution->node;
    const struct plan *plan = execution->host->plan;
    g_autoptr(GError) error = NULL;
    g_autofree char *dir = node->dir ? scope_text(&execution->scope, node->dir, &error) : NULL;
    execution->dir = dir ? arena_take(execution->arena, path_resolve(dir, node->unit->dir)) : node->unit->dir;
    if (error)
        execution_fail(execution, ERROR_SPAWN_FAILED, "%s", error->message);
    else if (!plan_may_reach(plan, execution->dir))
        execution_fail(execution, ERROR_POLICY_DENIED, OUT_OF_BOUNDS, execution->dir, plan->bounds->project);
}

/* Takes `refusal`, which may be NULL. */
static void deny(struct execution *execution, char *refusal) {
    if (refusal)
        execution_fail(execution, ERROR_POLICY_DENIED, "%s", refusal);
    g_free(refusal);
}

static void hold_to_policy(struct execution *execution, const struct policy *policy,
                           const struct command *command) {
    g_autoptr(Invocation) invocation =
        command->words.count || command->script ? invoke_command(execution, command, NULL) : NULL;
    if (invocation)
        deny(execution, policy_refuses_command(policy, (const char *const *)invocation->argv->pdata));
}

void prepare_policy(struct execution *execution) {
    const struct node *node = execution->node;
    const struct policy *policy = &execution->host->plan->fleet.policy;
    if (!policy->allow_programs.items && !policy->deny_programs.count)
        return;
    hold_to_policy(execution, policy, &node->run);
    for (int i = 0; i < node->setup.count; i++)
        hold_to_policy(execution, policy, &node->setup.items[i].run);
    for (int i = 0; i < node->services.count; i++)
        hold_to_policy(execution, policy, &node->services.items[i].run);
    for (int i = 0; i < node->verify.count; i++)
        hold_to_policy(execution, policy, &node->verify.items[i].run);
    const struct agent *agent = execution->job->assignment ? execution->job->assignment->agent : NULL;
    if (agent)
        deny(execution,
             policy_denies_program(policy, agent->run.words.count ? agent->run.words.items[0]
                                                                  : agent_kinds[agent->uses].name));
}
