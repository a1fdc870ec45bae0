/* allowance.h: the fleet's budget as one sum for all the runs that clients start in a project, through any
 * server. Each such run's folder notes the cap that it was granted; what it spent is in its journal. */
#pragma once

#include "runner/store/store.h"
#include "spec/text/quantity.h"

/* Keeps other servers' runs from drawing on the sum until the result is closed. -1 on an error. */
int allowance_lock(const char *root, GError **error);
/* What those runs have spent or, while under way, may still spend. The run `except`, unless NULL, is left
 * out. */
struct budget allowance_taken(const char *root, const char *except);
/* Lowers *cap to what that leaves of `whole`. False if it leaves nothing. */
bool allowance_lower(struct budget whole, struct budget taken, struct budget *cap, GError **error);
bool allowance_note(const struct run_folder *folder, struct budget cap, GError **error);
