/* checkout.h: a job's workspaces, which hold the tree with the job's layers on top. The functions that take a
 * checkout and return nothing are steps. */
#pragma once

#include "runner/job/execution.h"
#include "runner/job/rwlock.h"

/* Gives the host its `project` and `checkouts`. `replayed` is the recorded changes of a replay, or NULL. */
bool checkouts_open(struct job_host *host, const GPtrArray *replayed, GError **error);
/* They need not be open. */
void checkouts_close(struct job_host *host);
/* A landing holds it exclusively. A checkout shares it while it opens, and for as long as checks run, so that
 * what they pass is a tree that existed. */
struct rwlock *checkouts_tree_lock(struct checkouts *checkouts);
/* Held exclusively while services run on the machine's own network. */
struct rwlock *checkouts_port_lock(struct checkouts *checkouts);

/* It lives as long as the job. NULL, with the job failed, if this machine has no back end for the node. */
struct checkout *checkout_new(struct execution *execution);
enum backend_kind checkout_backend(const struct checkout *checkout);

/* `carry` is the executor's, or NULL. */
void checkout_open_for_work(struct checkout *checkout, struct edits (*carry)(struct execution *execution));
void checkout_open_for_checks(struct checkout *checkout, bool with_own_change);
/* For a side run. It keeps no landing waiting, as it may last as long as an agent; a job that relies on what
 * it finds has a checkout for checks open meanwhile. */
void checkout_open_aside(struct checkout *checkout);
/* Whether the open one started with edits of an earlier attempt. */
bool checkout_carries_edits(const struct checkout *checkout);
/* As workspace_settle. */
void checkout_settle(struct checkout *checkout, bool for_good);
/* It need not be open. */
void checkout_close(struct checkout *checkout);
