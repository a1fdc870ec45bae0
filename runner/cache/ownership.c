#include "runner/cache/ownership.h"

#include "runner/cache/key.h"
#include "runner/store/files.h"
#include "runner/tree/index.h"
#include "runner/tree/worktree.h"
#include "spec/text/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct vacancy {
    char *path;
    gint64 since; /* in nanoseconds: a file that is older was moved here, and may have no other copy */
};

struct fingerprint {
    const struct cache_context *context;
    const struct node *node;
    gint64 since;
    struct sha256_ctx sum;
};

static bool add_path(struct fingerprint *print, const char *path);

/* Unlike a glob's walk, this one enters .git, where a person's commits would be. */
static bool add_folder(struct fingerprint *print, const char *path) {
    g_autoptr(DIR) folder = files_list(print->context->tree, path);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; folder && (entry = files_next(folder));)
        g_ptr_array_add(paths, g_build_filename(path, entry->d_name, NULL));
    g_ptr_array_sort(paths, text_compare);
    bool ok = folder;
    for (guint i = 0; ok && i < paths->len; i++)
        ok = add_path(print, paths->pdata[i]);
    return ok;
}

/* False if the path is absent, or holds what cannot be read, was moved there, is excluded from the
 * node's outputs or is among its inputs.
 */
static bool add_path(struct fingerprint *print, const char *path) {
    struct stat status;
    struct version version;
    if (globs_match(print->node->inputs, path) || globs_exclude(print->node->outputs, path) ||
        !worktree_stat(print->context->tree, path, &status))
        return false;
    if (S_ISDIR(status.st_mode))
        return add_folder(print, path);
    if (print->since && status.st_nlink == 1 && path_made_at(print->context->tree, path) < print->since)
        return false;
    if (!worktree_read(print->context->tree, path, &version, NULL, NULL) || !version.mode)
        return false;
    sha256_update(&print->sum, strlen(path) + 1, (const uint8_t *)path);
    sha256_update(&print->sum, sizeof version.digest, (const uint8_t *)version.digest.hex);
    return true;
}

static bool name_claim(const struct cache_context *context, const struct node *node, const char *path,
                       gint64 since, struct digest *name) {
    struct fingerprint print = {.context = context, .node = node, .since = since};
    sha256_init(&print.sum);
    if (!add_path(&print, path))
        return false;
    struct digest content = digest_finish(&print.sum);
    *name = key_of_creation(node->id, path, &content);
    return true;
}

/* A folder is not deleted, since there is no telling who saved a file in it while the command ran. */
static bool take_away(const struct cache_context *context, const char *path, const char *aside) {
    if (unlinkat(context->tree, path, 0) == 0)
        return true;
    g_autofree char *place = g_build_filename(aside, path, NULL);
    return files_make_parent(place, NULL) && renameat(context->tree, path, AT_FDCWD, place) == 0;
}

static bool clear_path(const struct cache_context *context, const struct node *node, const char *path,
                       const char *key, const char *aside) {
    if (faccessat(context->tree, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return true;
    struct digest name, unfinished_under;
    return name_claim(context, node, path, 0, &name) &&
           cache_get_note(context->cache, &name, &unfinished_under) &&
           (g_str_equal(unfinished_under.hex, key) || take_away(context, path, aside));
}

static void free_vacancy(void *data) {
    struct vacancy *vacancy = data;
    g_free(vacancy->path);
    g_free(vacancy);
}

GPtrArray *ownership_clear(const struct cache_context *context, const struct node *node, const char *key,
                           const char *aside) {
    GPtrArray *vacancies = g_ptr_array_new_with_free_func(free_vacancy);
    for (int i = 0; i < node->outputs.count; i++) {
        g_autofree char *path =
            globs_lists(node->outputs, i) ? glob_named_path(node->outputs.items[i]) : NULL;
        if (!path || !*path || !clear_path(context, node, path, key, aside))
            continue;
        gint64 unfinished_since = path_made_at(context->tree, path), since = files_now();
        struct vacancy vacancy = {g_steal_pointer(&path), MIN(unfinished_since, since)};
        g_ptr_array_add(vacancies, g_memdup2(&vacancy, sizeof vacancy));
    }
    return vacancies;
}

void ownership_claim(const struct cache_context *context, const struct node *node, const GPtrArray *vacancies,
                     const char *failed_key) {
    for (guint i = 0; i < vacancies->len; i++) {
        const struct vacancy *vacancy = vacancies->pdata[i];
        struct stat status;
        struct digest name;
        bool is_unfinished =
            failed_key && worktree_stat(context->tree, vacancy->path, &status) && S_ISDIR(status.st_mode);
        struct digest unfinished_under = digest_from_hex(is_unfinished ? failed_key : "");
        if (name_claim(context, node, vacancy->path, vacancy->since, &name))
            cache_put_note(context->cache, &name, &unfinished_under);
    }
}
