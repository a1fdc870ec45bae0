/* lineage.h: what a node hands on to those that need it, as one digest. That is its own files; one that makes
 * none, such as a linter between a build and its tests, hands on what its needs do. */
#pragma once

#include "runner/cache/product.h"

struct lineage {
    const struct plan *plan;
    const struct memo_site *site;
    struct arena *arena;
    /* The digest of the node's outputs and change, or NULL if it made no files. Asked once for each node. */
    const char *(*files_of)(struct lineage *lineage, const struct node *node);
    void *data;
    GHashTable *known;
};

/* For a node that is over, as are all before it. "" if no files reach it. */
const char *lineage_digest(struct lineage *lineage, const struct node *node);
/* The digest of the node's outputs as they lie in the tree now, or NULL if it declares none. */
const char *lineage_files_in_tree(struct lineage *lineage, const struct node *node);
