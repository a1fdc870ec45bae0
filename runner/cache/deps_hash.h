/* deps_hash.h: the files that a node's ancestors made, all of which are in its key. Each node hands on one
 * digest, of its own files and of what its needs hand on, so a whole plan costs one step for each need.
 * For the main loop; what it must read, it reads in a worker. */
#pragma once

#include "runner/cache/result.h"

/* A node and all before it, as a key has them. It never changes, and lives as long as the deps_hash. */
struct ancestry {
    const struct node *node;
    const char *digest; /* of its files and theirs; "" if there are none */
    GTree *stamps;      /* of its outputs, or NULL if they are not in the tree */
    gint64 serial;      /* the later those were taken, the higher */
    int weight; /* no less than the steps that it takes to look at all the stamps; 0 if there are none */
    const struct ancestry **needs;
    int n_needs;
};

/* `salt` is unique to the run. `halt_reason` is for hashing_heed. */
struct deps_hash *deps_hash_new(const struct plan *plan, const struct cache_context *context,
                                const char *salt, char *const *halt_reason);
void deps_hash_free(struct deps_hash *deps_hash);

/* Says that the node may write its outputs from now on. */
void deps_hash_begin(struct deps_hash *deps_hash, const struct node *node);
/* Says what it made: the digest of its result, and the stamps of its outputs if they are in the tree. With
 * no digest it is like a node that never ran, whose outputs are whatever the tree holds. */
void deps_hash_record(struct deps_hash *deps_hash, const struct node *node, const char *digest,
                      GTree *stamps);
/* For a result that it made on a workspace before a resume, and that the tree may or may not hold. */
void deps_hash_recall(struct deps_hash *deps_hash, const struct node *node, const char *digest);

/* Calls `then`, perhaps before returning, with an ancestry that lacks the node's own files. */
typedef void deps_hash_traced(void *data, const struct ancestry *ancestry);
void deps_hash_trace(struct deps_hash *deps_hash, const struct node *node, deps_hash_traced *then,
                     void *data);

/* A node that declares `path` as an output too, and wrote it after `maker` or is doing so; or NULL. `now` has
 * the stamps of the maker's outputs. */
const struct node *deps_hash_find_rewriter(struct deps_hash *deps_hash, const struct ancestry *maker,
                                           const char *path, GTree *now);
