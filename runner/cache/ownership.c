#include "runner/cache/ownership.h"

#include "runner/cache/key.h"
#include "runner/store/files.h"
#include "runner/workspace/worktree.h"
#include "spec/text/text.h"

#include <string.h>
#include <unistd.h>

struct fingerprint {
    const struct memo_site *site;
    const struct node *node;
    struct sha256_ctx sum;
};

static bool add_path(struct fingerprint *print, const char *path);

/* Unlike a glob's walk, this one enters .git, where a person's commits would be. */
static bool add_folder(struct fingerprint *print, const char *path) {
    g_autoptr(DIR) folder = files_list(print->site->tree, path);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; folder && (entry = files_next(folder));)
        g_ptr_array_add(paths, g_build_filename(path, entry->d_name, NULL));
    g_ptr_array_sort(paths, text_compare);
    bool ok = folder;
    for (guint i = 0; ok && i < paths->len; i++)
        ok = add_path(print, paths->pdata[i]);
    return ok;
}

/* False if the path is absent, or holds what cannot be read or is among the node's inputs. */
static bool add_path(struct fingerprint *print, const char *path) {
    struct stat status;
    struct version version;
    if (globs_match(print->node->inputs, path) || !worktree_stat(print->site->tree, path, &status))
        return false;
    if (S_ISDIR(status.st_mode))
        return add_folder(print, path);
    if (!worktree_read(print->site->tree, path, &version, NULL, NULL) || !version.mode)
        return false;
    sha256_update(&print->sum, strlen(path) + 1, (const uint8_t *)path);
    sha256_update(&print->sum, sizeof version.digest, (const uint8_t *)version.digest.hex);
    return true;
}

static bool name_claim(const struct memo_site *site, const struct node *node, const char *path,
                       struct digest *name) {
    struct fingerprint print = {.site = site, .node = node};
    sha256_init(&print.sum);
    if (!add_path(&print, path))
        return false;
    struct digest content = digest_finish(&print.sum);
    *name = key_of_creation(node->id, path, &content);
    return true;
}

static bool clear_path(const struct memo_site *site, const struct node *node, const char *path,
                       const char *key) {
    if (faccessat(site->tree, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return true;
    struct digest name, unfinished_under;
    return name_claim(site, node, path, &name) && cache_get_note(site->cache, &name, &unfinished_under) &&
           (g_str_equal(unfinished_under.hex, key) || files_remove_at(site->tree, path));
}

GPtrArray *ownership_clear(const struct memo_site *site, const struct node *node, const char *key) {
    GPtrArray *cleared = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < node->outputs.count; i++) {
        bool is_named;
        g_autofree char *path = glob_fixed_part(node->outputs.items[i], &is_named);
        if (is_named && *path && clear_path(site, node, path, key))
            g_ptr_array_add(cleared, g_steal_pointer(&path));
    }
    return cleared;
}

void ownership_claim(const struct memo_site *site, const struct node *node, const GPtrArray *paths,
                     const char *failed_key) {
    for (guint i = 0; i < paths->len; i++) {
        struct stat status;
        struct digest name;
        bool is_unfinished =
            failed_key && worktree_stat(site->tree, paths->pdata[i], &status) && S_ISDIR(status.st_mode);
        struct digest unfinished_under = digest_from_hex(is_unfinished ? failed_key : "");
        if (name_claim(site, node, paths->pdata[i], &name))
            cache_put_note(site->cache, &name, &unfinished_under);
    }
}
