/* repair.h: whether a finished attempt earns another, and the evidence that the next one is given. */
#pragma once

#include "spec/event/state.h"
#include "spec/plan/plan.h"

/* Which of the node's retries would follow `last`, from 1; 0 if it failed in no way that a retry could help.
 */
gint64 retry_number(const struct attempt_state *last);
/* The refused attempt that this one corrects, or NULL. A retry corrects what the try before it did. */
const struct attempt_state *repair_subject(const struct attempt_state *attempt);
bool repair_is_same_change(const struct attempt_state *attempt, const struct attempt_state *earlier);
/* Whether a flaky check of this attempt had refused the same change before, so that no repair made it pass.
 */
bool repair_passed_by_chance(const struct attempt_state *attempt);

/* STOP_NOT_YET if there should be another attempt after `last`. */
enum stop_reason repair_decide(const struct repair *policy, const struct attempt_state *last);

/* What to change in the plan, or NULL for STOP_NOT_YET. */
const char *repair_hint(enum stop_reason reason);

/* Appends, as a section of a prompt, what was wrong with `last`, whose output was `answer`. */
void repair_describe(const struct attempt_state *last, const char *answer, GString *prompt);
/* Appends the failing tests of each failed check in the list, by name. */
void repair_describe_tests(const struct check_result *checks, GString *prompt);
/* Appends each failed check in the list, with its output. */
void repair_describe_checks(const struct check_result *checks, GString *prompt);

/* Whether there are attempts left, should `attempt` be refused. */
bool repair_may_follow(const struct repair *policy, const struct attempt_state *attempt);
