/* ownership.h: the outputs that a plain command made from nothing, and that no one has changed since. They
 * are removed before it runs again, so that it can neither build on them nor pass them off as new. Only a
 * file or folder that is named with no wildcard can be owned: a pattern may match what a person saved
 * meanwhile. */
#pragma once

#include "runner/cache/context.h"

/* Deletes the files that the node owns and moves its folders under `aside`, but for one left unfinished under
 * this cache key, which may hold hours of work to go on from. Returns its vacancies: the named outputs that
 * hold nothing of anyone else's. */
GPtrArray *ownership_clear(const struct cache_context *context, const struct node *node, const char *key,
                           const char *aside);
/* After the command: makes what lies there its own, unless some of it was moved there. `failed_key` is NULL
 * unless it failed. */
void ownership_claim(const struct cache_context *context, const struct node *node, const GPtrArray *vacancies,
                     const char *failed_key);
