/* run_cache.h: a run's use of the cache: looking a node up before its first attempt, and storing a pass. For
 * the main loop, but where it says otherwise. */
#pragma once

#include "runner/cache/result.h"
#include "runner/store/recorder.h"
#include "runner/store/store.h"

/* With `ignores_hits`, results are only stored. */
struct run_cache *run_cache_open(const struct plan *plan, const struct run_folder *folder,
                                 struct recorder *recorder, bool ignores_hits);
/* Runs the loop until all is written. */
void run_cache_close(struct run_cache *cache);
/* Lets long hashes give up. `reason` must outlive the cache. */
void run_cache_halt(struct run_cache *cache, const char *reason);
/* It must hear of each event, once that is in the state. */
void run_cache_observe(struct run_cache *cache, const struct event *event);
/* Saves what is pending. It blocks, and is safe in any thread. */
void run_cache_flush(struct run_cache *cache);

/* `inputs` and `key` are digests, or NULL. A hit for the user's tree has been restored there. */
typedef void run_cache_found(void *data, const struct node *node, bool is_hit, const char *inputs,
                             const char *key);
/* Looks the node up as it would be with these changes on the tree. Calls `then`, perhaps before returning. */
void run_cache_look_up(struct run_cache *cache, const struct node *node, const struct edits *layers,
                       run_cache_found *then, void *data);
void run_cache_forget(struct run_cache *cache, const struct node *node, const char *key, const char *reason);

/* The cache's side of the node's latest attempt, which has just started. It lives in `arena`. */
struct cache_job *cache_job_new(struct run_cache *cache, const struct node *node, bool was_looked_up,
                                struct arena *arena);
/* What the lookup found, for an attempt that is to use it. */
const struct node_result *cache_job_hit(const struct cache_job *job);
/* Whether the attempt has old outputs to clear, if it works in the tree. */
bool cache_job_owns_outputs(const struct cache_job *job);
/* Whether its outputs are so few and small that the main loop may call the next three. */
bool cache_job_is_brief(const struct cache_job *job);

/* These three block, and may be in any one thread. `root` is that of the workspace, or -1 for the user's
 * tree. */
void cache_job_clear(struct cache_job *job);
/* NULL if the hit no longer fits. */
const struct node_result *cache_job_restore(struct cache_job *job, int root);
/* After the work, while its files are still there. */
void cache_job_gather(struct cache_job *job, int root, struct edits change, bool failed);

/* Of its outputs and its change, or NULL. */
const char *cache_job_digest(const struct cache_job *job);
/* Once the attempt's end is recorded: stores a pass, or keeps it for its review. Calls `then`, perhaps before
 * returning. */
void cache_job_conclude(struct cache_job *job, struct subject output, void (*then)(void *data), void *data);
