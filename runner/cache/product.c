#include "runner/cache/product.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"
#include "runner/workspace/worktree.h"

#include <string.h>

static void add_output(void *paths, const char *path, G_GNUC_UNUSED const struct stat *status) {
    if (!g_tree_lookup_node(paths, path))
        g_tree_insert(paths, g_strdup(path), NULL);
}

static struct digest digest_files(const struct memo_site *site, struct edits files, bool follows_links) {
    g_autoptr(GString) listing = g_string_new(NULL);
    for (size_t i = 0; i < files.count; i++) {
        const struct edit *edit = &files.items[i];
        /* Only the bit that git keeps, since the rest follows each machine's umask. */
        g_string_append_printf(listing, "%o %s %s%c", edit->after.mode & (S_IFMT | S_IXUSR),
                               edit->after.digest.hex, edit->path, '\0');
        if (follows_links && S_ISLNK(edit->after.mode))
            g_string_append(listing, inputs_digest_file(site, edit->path).hex);
    }
    return digest_of(listing->str, listing->len);
}

void product_follow_links(const struct memo_site *site, struct product *product) {
    for (size_t i = 0; i < product->files.count; i++) {
        if (S_ISLNK(product->files.items[i].after.mode)) {
            product->digest = digest_files(site, product->files, true);
            return;
        }
    }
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
    }
    product->digest = digest_files(site, product->files, !node->isolated);
    return sound;
}

/* Whether the path may be given its cached version. Only what the node would write is ours to overwrite. */
static bool may_replace(const struct node *node, const struct edit *edit, const struct version *now) {
    return !version_equal(&edit->before, &edit->after) &&
           (globs_match(node->outputs, edit->path) ||
            (node->isolated && (edit->traits & EDIT_IGNORED || version_equal(now, &edit->before))));
}

struct stray_search {
    struct edits expected;
    char *found;
};

static void note_stray(void *data, const char *path, G_GNUC_UNUSED const struct stat *status) {
    struct stray_search *search = data;
    if (!search->found && !edits_find(search->expected, path))
        search->found = g_strdup(path);
}

/* Only running the node can tell whether it would remove such a file or leave it. */
static char *find_stray_output(const struct memo_site *site, struct globs outputs, int root,
                               struct edits expected) {
    struct stray_search search = {expected, NULL};
    for (int i = 0; i < outputs.count; i++)
        if (!edits_find(expected, outputs.items[i]))
            glob_walk(&(struct glob_walk){root, true, false, site->skipped, note_stray, &search},
                      outputs.items[i]);
    return search.found;
}

struct restoration product_restore(const struct memo_site *site, const struct node *node, int root,
                                   const struct product *product, bool pretend) {
    char *stray = find_stray_output(site, node->outputs, root, product->files);
    if (stray)
        return (struct restoration){-1, stray};
    g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) puts = g_array_new(false, false, sizeof(struct edit));
    g_autoptr(GArray) removals = g_array_new(false, false, sizeof(struct edit));
    for (size_t i = 0; i < product->files.count; i++) {
        const struct edit *edit = &product->files.items[i];
        struct version now;
        if (!worktree_read(root, edit->path, &now, NULL, NULL) || worktree_is_private(edit->path))
            return (struct restoration){-1, NULL};
        if (version_equal(&now, &edit->after)) {
            cache_touch(site->cache, &edit->after.digest);
            continue;
        }
        if (!may_replace(node, edit, &now))
            return (struct restoration){-1, g_strdup(edit->path)};
        GBytes *content = edit->after.mode ? cache_get(site->cache, &edit->after.digest) : NULL;
        if (edit->after.mode && !content)
            return (struct restoration){-1, NULL};
        g_array_append_vals(content ? puts : removals, edit, 1);
        if (content)
            g_ptr_array_add(contents, content);
    }
    bool ok = pretend ||
              worktree_apply(root, (struct edits){(struct edit *)removals->data, removals->len}, NULL, NULL);
    for (guint i = 0; ok && !pretend && i < puts->len; i++)
        ok = worktree_put(root, &g_array_index(puts, struct edit, i), contents->pdata[i], NULL);
    return (struct restoration){ok ? (int)(puts->len + removals->len) : -1, NULL};
}
