/* dispatch.h: which agent takes an attempt, and when. Like the scheduler it does no I/O and reads no clock.
 * It knows each agent's slots, how far rate limits have narrowed them, its breaker and its record. */
#pragma once

#include "spec/event/outcome.h"
#include "spec/plan/plan.h"

/* `most` bounds the attempts of all agents together. */
struct dispatcher *dispatch_new(const struct fleet *fleet, int most, guint32 seed);
void dispatch_free(struct dispatcher *dispatcher);

/* Adds a past attempt to what `adaptive` routing goes by. */
void dispatch_learn(struct dispatcher *dispatcher, const struct agent *agent, bool passed, gint64 duration);

struct dispatch_request {
    const struct node *node;
    bool is_repair;
    const bool
        *tried; /* by agent index: those that the node has had, which others are preferred to; or NULL */
    gint64 now;
};

struct dispatch_choice {
    const struct assignment *assignment; /* NULL if no agent can take it now */
    gint64 wake_at;                      /* then, when time alone may change that; 0 if it will not */
    const struct agent *stopped;         /* or, if no agent ever will, one that is stopped */
};

/* Changes nothing, so it also answers whether to wait. */
struct dispatch_choice dispatch_choose(const struct dispatcher *dispatcher,
                                       const struct dispatch_request *request);
/* Takes a slot. Returns a ticket for the calls below. */
gint64 dispatch_take(struct dispatcher *dispatcher, const struct agent *agent, gint64 now);

enum dispatch_outcome {
    DISPATCH_PASSED,
    DISPATCH_REFUSED, /* the agent worked, and its work was wrong */
    DISPATCH_CRASHED, /* for reasons of its own */
    DISPATCH_NEITHER, /* it was stopped, or its provider was busy */
};
void dispatch_release(struct dispatcher *dispatcher, const struct agent *agent, gint64 ticket,
                      enum dispatch_outcome outcome, gint64 duration, gint64 now);
/* Halves the agent's slots, once for all the attempts that were under way together, and gives it no work
 * before `until`. */
void dispatch_throttle(struct dispatcher *dispatcher, const struct agent *agent, gint64 ticket, gint64 until);
/* For the rest of the run. */
void dispatch_stop(struct dispatcher *dispatcher, const struct agent *agent, enum provider_fault cause,
                   const char *message);

struct agent_health {
    gint64 slots;             /* as narrowed */
    bool tripped;             /* its breaker is open */
    const char *stop_message; /* NULL unless it is stopped */
    enum provider_fault stop_cause;
};
struct agent_health dispatch_health(const struct dispatcher *dispatcher, const struct agent *agent);
