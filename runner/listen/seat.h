/* seat.h: what workers keep in a project, so that they can be restarted.
 *
 *   .fleetrun/listen/seats/N    locked by one live worker, and holding the name that it goes by
 *   .fleetrun/listen/facts/KEY  the id of the latest run of a plan for a fact */
#pragma once

#include "runner/store/store.h"

typedef struct seat {
    int lock;
    char *author;
} Seat;

/* Takes the seat of `author`, which fails if a live worker has it. For NULL, takes the first free seat. */
struct seat *seat_take(const char *root, const char *author, GError **error);
void seat_free(struct seat *seat);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Seat, seat_free)

bool seat_note_run(const struct run_folder *folder, const char *plan, const char *fact, GError **error);
/* NULL if none was noted, or it is gone. */
struct run_folder *seat_noted_run(const char *root, const char *plan, const char *fact);
/* Removes the notes of runs that are gone. */
void seat_tidy(const char *root);
