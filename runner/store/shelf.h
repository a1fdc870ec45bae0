/* shelf.h: the few runs that were last asked for, kept folded, so that asking again costs only their new
 * events. For one thread. */
#pragma once

#include "runner/store/store.h"
#include "spec/event/state.h"

typedef struct shelf Shelf;

struct shelf *shelf_new(void);
void shelf_free(struct shelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelf, shelf_free)

/* The run as it is now, good until the next call. One that is unfinished and has no runner is shown as
 * interrupted. */
const struct run_state *shelf_fold(struct shelf *shelf, const struct run_folder *folder, GError **error);
