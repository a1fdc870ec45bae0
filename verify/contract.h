/* contract.h: a role's contract, as told to the agent and as enforced on its events while it runs. */
#pragma once

#include "spec/event/event.h"
#include "spec/plan/role.h"

/* Holds where a role sets no `max_tool_calls`, and bounds the memory that one attempt can take. */
enum { TOOL_CALL_LIMIT = 100 * 1000 };

/* Appends the contract as a section of a prompt. */
void contract_describe(const struct role *role, GString *prompt);

/* Watches one attempt. `role` must outlive it. */
struct contract *contract_new(const struct role *role);
void contract_free(struct contract *contract);

struct breach {
    const char *clause; /* the role's key */
    char *message;
    json_t *causes; /* the seq of each event behind it */
};

/* Takes the agent's events in order. Returns the breach that this one completes, or NULL.
 * The breach lives as long as the contract; there is never a second. */
const struct breach *contract_observe(struct contract *contract, const struct event *event);
