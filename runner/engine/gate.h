/* gate.h: keeps landings apart from the workspaces that must see a steady tree. Any number may hold it
 * shared, or one exclusively, in the order of asking. For the main loop only. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct gate {
    int holders; /* -1 while it is held exclusively */
    GQueue waiting;
};

/* Calls `admitted` once the gate is held, perhaps before returning. */
void gate_enter(struct gate *gate, bool exclusive, void (*admitted)(void *data), void *data);
void gate_leave(struct gate *gate);
