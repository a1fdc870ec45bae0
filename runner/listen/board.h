/* board.h: what a bus's log holds for one worker: the facts that it could take, and how often each was tried.
 * Tries are counted from the log, so all workers agree, and a restart forgets nothing. No I/O, no clock. */
#pragma once

#include "runner/bus/fold.h"
#include "spec/plan/fleet.h"

#define TYPE_PASSED "fleetrun.passed"
#define TYPE_FAILED "fleetrun.failed"
/* In the payload of a claim, true if it begins a try. In that of a release, false if the try is not to count.
 */
#define TRY_MARK "fleetrun_try"

typedef struct board Board;

/* The arguments must outlive it, and after a reset it must be made anew. */
struct board *board_new(const struct bus_log *log, const struct bus_settings *settings, const char *author);
void board_free(struct board *board);
/* Takes in what is new in the log. */
void board_catch_up(struct board *board);

const char *board_result_type(const struct bus_settings *settings);
/* The published result of a run that passed for this fact, or NULL. */
const struct fact *board_result(const struct board *board, const char *id);
/* The worker's latest registration, or NULL. */
const struct fact *board_registration(const struct board *board);
/* False if the claim that began the worker's try is not in the log, as after a reset. */
bool board_has_tried(const struct board *board, const char *id);
/* How many tries count, of those before the worker's own latest. */
gint64 board_earlier_tries(const struct board *board, const char *id);

enum { MAX_ROUNDS = 10 };
/* Whether it descends from that many results of this worker's type, as when two workers answer each other. */
bool board_is_in_a_loop(const struct board *board, const struct fact *fact);

/* The oldest fact that is worth a claim, or NULL. One that has used up its tries, or is in a loop, is given
 * once, with *is_spent set. */
const struct fact *board_next(struct board *board, struct fold_rules rules, double now, bool *is_spent);
