/* cache.h: named items that outlast a run: small ones in SQLite, large ones as files beside it. Every item is
 * checked against its sum when read, and trouble of any kind is only ever a miss. Safe in any thread. */
#pragma once

#include "spec/text/digest.h"

#include <glib.h>
#include <stdbool.h>

#define CACHE_FOLDER "fleetrun-cache"

enum { CACHE_LARGEST_SMALL = 64 << 10 }; /* a larger item is a file of its own */

struct cache;

/* With `read_only`, nothing on disk is created or changed. */
struct cache *cache_open(const char *dir, gint64 max_size, bool read_only);
/* Saves what is pending, and drops the items used longest ago until the rest fit. Returns why the last save
 * failed, for the caller to free; or NULL. */
char *cache_close(struct cache *cache);

GBytes *cache_get(struct cache *cache, const struct digest *name);
/* Whether getting the item, if there is one, takes little time. */
bool cache_is_small(const struct cache *cache, const struct digest *name);
/* `sum` is the digest of the content. */
void cache_put(struct cache *cache, const struct digest *name, const struct digest *sum, GBytes *content);
/* The same for bytes that the caller keeps. */
void cache_put_copy(struct cache *cache, const struct digest *name, const void *bytes, size_t size);
/* For an item that is one digest and is asked for often, or soon: it is also kept in memory. */
bool cache_get_note(struct cache *cache, const struct digest *name, struct digest *note);
void cache_put_note(struct cache *cache, const struct digest *name, const struct digest *note);
/* Counts the item as used, without reading it. */
void cache_touch(struct cache *cache, const struct digest *name);
/* Puts are saved in batches, and only a worker's put saves one. This says whether it is time to. */
bool cache_is_due(struct cache *cache);
/* Saves them now. */
void cache_flush(struct cache *cache);
/* False if its folder is read-only, or cannot be made. */
bool cache_is_writable(const struct cache *cache);
