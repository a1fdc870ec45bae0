/* agent_pool.h: gives a node's attempt an agent and a budget, or keeps the node in line until there are both,
 * and records each change in an agent's health. */
#pragma once

#include "runner/core/node_end.h"
#include "runner/core/output.h"

struct lease {
    const struct assignment *assignment; /* NULL if there is none */
    struct budget budget;
    gint64 ticket;
};

/* `most` bounds the attempts of all agents together. */
struct agent_pool *agent_pool_new(const struct plan *plan, const struct run_state *state,
                                  struct output *output, int most, guint32 seed);
void agent_pool_free(struct agent_pool *pool);
void agent_pool_learn(struct agent_pool *pool, const struct event *attempt_finished);

enum lease_answer {
    LEASE_GRANTED,
    LEASE_WAIT,   /* agent_pool_next will name the node when it should ask again */
    LEASE_REFUSED /* and the node ends as *refusal says */
};
enum lease_answer agent_pool_lease(struct agent_pool *pool, const struct node *node, bool is_repair,
                                   gint64 now, struct lease *lease, struct node_end *refusal);
/* Takes a node out of line that now has an answer, as all have in a halted run; or returns NULL. */
const struct node *agent_pool_next(struct agent_pool *pool, gint64 now, bool is_halted);
/* When time alone may give one an answer, or 0. */
gint64 agent_pool_wake_time(const struct agent_pool *pool);

/* `until` is when the provider asks to be left alone until. */
void agent_pool_note_fault(struct agent_pool *pool, const struct lease *lease, enum provider_fault cause,
                           const char *text, gint64 until);
void agent_pool_release(struct agent_pool *pool, const struct lease *lease,
                        const struct attempt_state *attempt, gint64 now);
