/* prompt.h: what an agent is told: its contract, its task, its needs' outputs, and what went wrong before. */
#pragma once

#include "runner/job/review_context.h"
#include "spec/event/state.h"
#include "spec/plan/scope.h"

/* What takes git to work out. */
struct prompt_context {
    struct review_context review;
    const char *conflict; /* a section of its own, or NULL */
};

/* For the scope's node, and its latest attempt in `state`. With no state, each need's output is a ${{ }}.
 * NULL on an error. */
char *prompt_compose(struct scope *scope, const struct run_state *state, const struct prompt_context *context,
                     const struct mask *mask, GError **error);
