/* outbox.h: a run's changes to the cache's results. They are made in order, and off the main loop unless they
 * are small. A result is stored only once its ancestors' outputs are seen to be untouched. Where those are
 * many, results wait and share a look, so that a long chain does not cost the square of its length.
 * For the main loop. */
#pragma once

#include "runner/cache/deps_hash.h"
#include "runner/cache/entry.h"

struct outbox *outbox_new(const struct plan *plan, const struct cache_context *context,
                          struct deps_hash *deps_hash);
/* Runs the loop until all is written. */
void outbox_free(struct outbox *outbox);

/* Takes a entry after cache_entry_prepare. Calls `then`, unless it is NULL, once the result is stored or
 * refused, or is left to wait; perhaps before returning. An agent's never waits. */
void outbox_store(struct outbox *outbox, struct cache_entry *entry, const struct ancestry *ancestry,
                  void (*then)(void *data), void *data);
/* Notes why the node's result is not stored. `entry` may be NULL. */
void outbox_refuse(struct outbox *outbox, const struct node *node, const struct cache_entry *entry,
                   const char *reason);
/* Drops the result under this key, whether it is stored or waits. */
void outbox_forget(struct outbox *outbox, const char *key);
/* Has the cache's batch saved if that is due, since the main loop's own puts never do. */
void outbox_tend(struct outbox *outbox);
