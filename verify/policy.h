/* policy.h: which programs the fleet's policy lets a plan start. It reads words, so it holds honest plans and
 * careless agents to the rule, and cannot see what a script or a build tool starts in turn. */
#pragma once

#include "spec/plan/fleet.h"

/* Each returns why the policy refuses, for the caller to free, or NULL. */
char *policy_refuses_command(const struct policy *policy, const char *const *argv);
/* For an agent's own program and its shell calls, which only `deny_programs` limits. */
char *policy_denies_program(const struct policy *policy, const char *program);
char *policy_denies_script(const struct policy *policy, const char *script);
