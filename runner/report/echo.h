/* echo.h: shows what nodes print and agents do as it happens, each line marked with its node. Output is read
 * back from the run's logs, which are masked, so none of it waits in memory for a slow reader. */
#pragma once

#include "runner/report/screen.h"
#include "runner/store/store.h"
#include "spec/event/state.h"

/* It borrows its arguments. */
struct echo *echo_new(struct screen *screen, const struct run_folder *folder);
/* Call it before screen_free. */
void echo_free(struct echo *echo);

/* For an event that `state` has just folded. */
void echo_event(struct echo *echo, const struct run_state *state, const struct event *event);
/* Releases what running nodes have printed since, unless the screen has other things to write. */
void echo_poll(struct echo *echo);
