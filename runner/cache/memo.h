/* memo.h: one node's dealings with the cache: finding its result, and storing a new one. Create a memo on the
 * main thread; the rest blocks, and may be in any one thread. */
#pragma once

#include "runner/cache/key.h"
#include "runner/cache/product.h"

struct memo;

struct memo *memo_new(const struct memo_site *site, const struct plan *plan, const struct node *node);
void memo_free(struct memo *memo);

void memo_add_need(struct memo *memo, const char *status, const char *output, const char *files_digest);
/* Works out the key, from the inputs as they would be with `overlay` applied. Unless it `may_block`, it does
 * nothing and returns false if there is more than a little to read. */
bool memo_read(struct memo *memo, struct edits overlay, bool may_block);
/* What the cache holds under that key, or NULL. */
const struct product *memo_find(struct memo *memo);
/* Whether each of these has so little to do that the main loop may call it. */
bool memo_find_is_brief(const struct memo *memo);
bool memo_restore_is_brief(const struct memo *memo);
bool memo_store_is_brief(const struct memo *memo);

/* After memo_read: the key, and the digest of the inputs as they lay in the tree. Each is NULL if there is
 * none.
 */
const char *memo_key(const struct memo *memo);
const char *memo_inputs(const struct memo *memo);
const struct key_parts *memo_parts(const struct memo *memo);
/* A declared input that matches nothing, which keeps the node from being cached; or NULL. */
const char *memo_absent(const struct memo *memo);

/* As product_restore, for what was found. Returns its count. */
int memo_restore(struct memo *memo, int root, bool pretend);
/* The folder to which that moved outputs that had been altered, or NULL. */
const char *memo_aside(const struct memo *memo);
/* After a miss: how things differ from when the node last ran. The caller frees it. */
char *memo_explain(const struct memo *memo);

/* Before a plain command runs: notes its outputs, to tell afterwards which of them it wrote. */
void memo_note_outputs(struct memo *memo);
/* Makes an entry of the product. Returns why there can be none, as when an input has been touched since
 * memo_read, for the caller to free; or NULL. */
char *memo_prepare(struct memo *memo, const struct product *product);
/* Stores that entry. */
void memo_store(struct memo *memo);
/* Drops the result that is stored under this key, if any. */
void memo_forget(const struct memo_site *site, const char *key);
