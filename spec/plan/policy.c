#include "spec/plan/policy.h"

static void cap_timeout(gint64 *timeout, gint64 most) {
    if (most && (!*timeout || *timeout > most))
        *timeout = most;
}

void apply_policy(const struct plan *plan, struct node *node) {
    const struct policy *policy = &plan->fleet.policy;
    cap_timeout(&node->timeout, policy->max_timeout);
    for (int i = 0; i < node->verify.count; i++)
        cap_timeout(&node->verify.items[i].timeout, policy->max_timeout);
    if (node->setup.count)
        cap_timeout(&node->setup.items->timeout, policy->max_timeout);
    if (!node->role || !(node->role->tools & policy->deny_tools))
        return;
    struct role *role = arena_copy(plan->arena, node->role, sizeof *role);
    role->denied = role->tools & policy->deny_tools;
    role->tools &= ~(policy->deny_tools | TOOL_OTHER); /* a tool of no known kind might be of a denied one */
    node->role = role;
}
