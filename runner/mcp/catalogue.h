/* catalogue.h: the server's fleet, loaded as part of a plan of one node. */
#pragma once

#include "runner/session/session.h"

/* `wishes` are the keys of an agent's node, or NULL for a command. False after printing what is wrong. */
bool catalogue_load(struct session *session, const struct plan_bounds *bounds, json_t *wishes);
