#include "runner/cache/lineage.h"

#include <string.h>

const char *lineage_files_in_tree(struct lineage *lineage, const struct node *node) {
    if (!node->outputs.count)
        return NULL;
    g_autoptr(Arena) scratch = arena_new();
    struct product present;
    product_gather(lineage->site, node, lineage->site->tree, (struct edits){0}, false, scratch, &present);
    return arena_string(lineage->arena, present.digest.hex);
}

/* NULL if some needs are yet to be worked out, which it adds to `waiting`. */
static const char *inherit(struct lineage *lineage, const struct node *node, GPtrArray *waiting) {
    g_autoptr(GString) digests = g_string_new(NULL);
    guint waiting_before = waiting->len;
    for (int i = 0; i < node->n_needs; i++) {
        struct node *need = &lineage->plan->nodes[node->needs[i]];
        const char *digest = g_hash_table_lookup(lineage->known, need);
        if (digest)
            g_string_append(digests, digest);
        else
            g_ptr_array_add(waiting, need);
    }
    if (waiting->len > waiting_before)
        return NULL;
    return digests->len ? arena_string(lineage->arena, digest_of(digests->str, digests->len).hex) : "";
}

const char *lineage_digest(struct lineage *lineage, const struct node *node) {
    if (!lineage->known)
        lineage->known =
            arena_adopt(lineage->arena, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
    /* A stack of our own, since a chain may be as long as the plan. */
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (g_ptr_array_add(waiting, (void *)node); waiting->len;) {
        const struct node *top = waiting->pdata[waiting->len - 1];
        const char *digest;
        if (g_hash_table_lookup_extended(lineage->known, top, NULL, (void **)&digest))
            digest = digest ?: inherit(lineage, top, waiting);
        else
            digest = lineage->files_of(lineage, top) ?: inherit(lineage, top, waiting);
        g_hash_table_insert(lineage->known, (void *)top, (void *)digest);
        if (digest)
            g_ptr_array_set_size(waiting, (gint)waiting->len - 1);
    }
    return g_hash_table_lookup(lineage->known, node);
}
