/* result.h: what a worker tells the bus about a run. Each function returns a new payload, masked. */
#pragma once

#include "spec/event/state.h"
#include "spec/text/mask.h"

enum { RESULT_SIZE_LIMIT = 64 * 1024, RESULT_NODE_LIMIT = 100 };

json_t *result_of_run(const struct run_state *state, const struct mask *mask);
/* For a try that left no run to describe. */
json_t *result_of_failure(const char *message, const struct mask *mask);
bool result_passed(const json_t *result);
/* For a payload on the bus, where a plan's own notes may be of the same type. */
bool result_is_of_a_passed_try(const json_t *result);
/* Notes that a failure would befall every other fact too, and returns `result`. */
json_t *result_mark_lasting(json_t *result, const char *why);
/* The message of that, or of a bad key, a spent quota or the like that failed the run, or NULL. */
const char *result_lasting_fault(const json_t *result);
