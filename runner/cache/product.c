/* Reads what a node left behind. */
#include "runner/cache/memo.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"
#include "runner/workspace/worktree.h"

#include <string.h>

static void add_output(void *paths, const char *path, G_GNUC_UNUSED const struct stat *status) {
    if (!g_tree_lookup_node(paths, path))
        g_tree_insert(paths, g_strdup(path), NULL);
}

bool product_gather(const struct memo_site *site, const struct node *node, int root, struct edits change,
                    bool keep, struct arena *arena, struct product *product) {
    g_autoptr(GTree) paths = path_tree_new(NULL);
    for (size_t i = 0; i < change.count; i++)
        g_tree_insert(paths, g_strdup(change.items[i].path), &change.items[i]);
    for (int i = 0; i < node->outputs.count; i++)
        glob_walk(&(struct glob_walk){root, true, false, site->skipped, add_output, paths},
                  node->outputs.items[i]);
    product->files = (struct edits){ARENA_NEW(arena, struct edit, (size_t)g_tree_nnodes(paths)), 0};
    g_autoptr(GString) listing = g_string_new(NULL);
    bool sound = true;
    for (GTreeNode *each = g_tree_node_first(paths); each; each = g_tree_node_next(each)) {
        const struct edit *changed = g_tree_node_value(each);
        struct edit *edit = &product->files.items[product->files.count++];
        *edit = changed ? *changed : (struct edit){0};
        edit->path = arena_string(arena, g_tree_node_key(each));
        g_autoptr(GBytes) content = NULL;
        sound &= worktree_read(root, edit->path, &edit->after, &content, NULL) &&
                 !mask_finds(site->mask, files_subject(content));
        if (node->isolated && !changed)
            edit->before = edit->after;
        if (keep && sound && content)
            cache_put(site->cache, &edit->after.digest, &edit->after.digest, content);
        /* Only the bit that git keeps, since the rest follows each machine's umask. */
        g_string_append_printf(listing, "%o %s %s%c", edit->after.mode & (S_IFMT | S_IXUSR),
                               edit->after.digest.hex, edit->path, '\0');
    }
    product->digest = digest_of(listing->str, listing->len);
    return sound;
}
