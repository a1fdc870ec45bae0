/* memo.h: one node's dealings with the cache: finding its result, and storing a new one. Create a memo on the
 * main thread; the rest blocks, and may be in any one thread. */
#pragma once

#include "runner/cache/product.h"

struct memo;

struct memo *memo_new(const struct memo_site *site, const struct plan *plan, const struct node *node);
void memo_free(struct memo *memo);

void memo_add_need(struct memo *memo, const char *status, const char *output, const char *files_digest);
/* Reads the inputs, as they would be with `overlay` applied, and returns what the cache holds for them, or
 * NULL. */
const struct product *memo_find(struct memo *memo, struct edits overlay);
/* After that: the key, and the digest of the inputs as they lay in the tree. Each is NULL if there is none.
 */
const char *memo_key(const struct memo *memo);
const char *memo_inputs(const struct memo *memo);
/* A declared input that matches nothing, which keeps the node from being cached; or NULL. */
const char *memo_absent(const struct memo *memo);

/* As product_restore, for what was found. Returns its count. */
int memo_restore(struct memo *memo, int root, bool pretend);
/* After a miss: how things differ from when the node was last stored. The caller frees it. */
char *memo_explain(const struct memo *memo);

/* Before a plain command runs: notes its outputs, to tell afterwards which of them it wrote. */
void memo_note_outputs(struct memo *memo);
/* Adds files that a need made, with their stamps as they were then. */
void memo_rely_on(struct memo *memo, struct globs outputs, GTree *stamps);
/* Stores the product, unless those have been touched, or an input has since memo_find. */
void memo_store(struct memo *memo, const struct product *product);
/* Drops the result that is stored under this key, if any. */
void memo_forget(const struct memo_site *site, const char *key);
