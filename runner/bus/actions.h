/* actions.h: what `fleetrun bus` and the MCP tools do, from arguments in JSON to a result in JSON. */
#pragma once

#include "runner/bus/client.h"

/* The arguments have the types that the tools' schemas give. An error outside BUS_ERROR is their fault. */
typedef json_t *bus_action(struct bus *bus, const json_t *arguments, GError **error);
bus_action action_ping, action_roster, action_publish, action_query, action_claim, action_release,
    action_resolve, action_state, action_causation;

/* Runs one, and masks the token in its result. */
json_t *action_run(bus_action *action, struct bus *bus, const json_t *arguments, GError **error);

enum { SHORT_ID = 12 }; /* how much of an id is printed */
