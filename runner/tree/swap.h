/* swap.h: replaces files in a tree that someone may be writing to. Each is exchanged atomically with a spare
 * file beside it, and what was displaced is looked at, so no save is overwritten. All of it blocks. */
#pragma once

#include "spec/event/change.h"

/* The same three, in the same order, let a later process undo what one that was killed had begun. */
struct swap {
    int root;
    struct edits edits;
    const char *blobs;
};

/* Makes each path its `after`, durably. Sets *refused instead if the path was not its `before`, or was
 * written to during this in a way that the edit does not survive; an ignored file is then just left. After
 * that or an error, call swap_undo. */
bool swap_in(const struct swap *swap, const struct edit **refused, GError **error);
/* After swap_in: removes the displaced files. */
bool swap_finish(const struct swap *swap, GError **error);
/* Puts back each path that is still its `after`. */
bool swap_undo(const struct swap *swap, GError **error);

/* If two saves crossed, both functions leave the earlier one beside the file, with this after its name. */
#define SWAP_SAVED_SUFFIX ".fleetrun-saved"
