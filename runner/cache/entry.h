/* entry.h: one node's dealings with the cache: finding its result, and storing a new one. Create a entry on
 * the main thread; the rest blocks, and may be in any one thread. */
#pragma once

#include "runner/cache/key.h"
#include "runner/cache/result.h"

struct cache_entry;

struct cache_entry *cache_entry_new(const struct cache_context *context, const struct plan *plan,
                                    const struct node *node);
void cache_entry_free(struct cache_entry *entry);

void cache_entry_add_need(struct cache_entry *entry, const char *status, const char *output,
                          const char *files_digest);
/* Works out the key, from the inputs as they would be with `overlay` applied. Unless it `may_block`, it does
 * nothing and returns false if there is more than a little to read. */
bool cache_entry_read(struct cache_entry *entry, struct edits overlay, bool may_block);
/* What the cache holds under that key, or NULL. */
const struct node_result *cache_entry_find(struct cache_entry *entry);
/* Whether each of these has so little to do that the main loop may call it. */
bool cache_entry_find_is_brief(const struct cache_entry *entry);
bool cache_entry_restore_is_brief(const struct cache_entry *entry);
bool cache_entry_store_is_brief(const struct cache_entry *entry);

/* After cache_entry_read: the key, and the digest of the inputs as they lay in the tree. Each is NULL if
 * there is none.
 */
const char *cache_entry_key(const struct cache_entry *entry);
const char *cache_entry_inputs(const struct cache_entry *entry);
const struct key_parts *cache_entry_parts(const struct cache_entry *entry);
/* A declared input that matches nothing, which keeps the node from being cached; or NULL. */
const char *cache_entry_absent(const struct cache_entry *entry);

/* As node_result_restore, for what was found. Returns its count. */
int cache_entry_restore(struct cache_entry *entry, int root, bool pretend);
/* The folder to which that moved outputs that had been altered, or NULL. */
const char *cache_entry_aside(const struct cache_entry *entry);
/* After a miss: how things differ from when the node last ran. The caller frees it. */
char *cache_entry_explain(const struct cache_entry *entry);

/* Before a plain command runs: notes its outputs, to tell afterwards which of them it wrote. */
void cache_entry_note_outputs(struct cache_entry *entry);
/* Makes an entry of the result. Returns why there can be none, as when an input has been touched since
 * cache_entry_read, for the caller to free; or NULL. */
char *cache_entry_prepare(struct cache_entry *entry, const struct node_result *result);
/* Stores that entry. */
void cache_entry_store(struct cache_entry *entry);
/* Drops the result that is stored under this key, if any. */
void cache_entry_forget(const struct cache_context *context, const char *key);
