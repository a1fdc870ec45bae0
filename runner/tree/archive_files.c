#include "runner/tree/archive_files.h"

#include "runner/tree/ignore.h"
#include "runner/tree/worktree.h"

#include <string.h>

struct search {
    struct archive_files *files;
    const char *fixed,
        *spelled; /* a declared glob's fixed part, and that with brackets as part of names; or "" */
    GHashTable *known;
};

struct archive_files *archive_files_new(void) {
    struct archive_files files = {g_ptr_array_new_with_free_func(g_free),
                                  g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&files, sizeof files);
}

void archive_files_free(struct archive_files *files) {
    g_ptr_array_unref(files->named);
    g_ptr_array_unref(files->found);
    g_free(files);
}

static void note_path(void *data, const char *path, G_GNUC_UNUSED const struct stat *status) {
    const struct search *search = data;
    const char *declared = g_str_has_prefix(path, search->spelled) ? search->spelled : search->fixed;
    const char *rest = path + MIN(strlen(declared), strlen(path));
    if (worktree_is_private(path) || *rest == '.' || strstr(rest, "/.") ||
        (search->known && g_hash_table_contains(search->known, path)))
        return;
    g_ptr_array_add(*rest ? search->files->found : search->files->named, g_strdup(path));
    if (*rest)
        g_ptr_array_add(search->files->found, *declared ? g_strconcat(declared, "/", NULL) : g_strdup(path));
}

void archive_files_add_selected(struct archive_files *files, int tree, struct globs selected,
                                bool is_declared, GHashTable *known) {
    const char *glob = globs_item(selected, 0).pattern;
    g_autofree char *as_written = glob_as_written(glob);
    g_autofree char *fixed = is_declared ? glob_fixed_part(glob, &(bool){0}) : NULL;
    g_autofree char *spelled = is_declared ? glob_fixed_part(as_written, &(bool){0}) : NULL;
    struct search search = {files, fixed ?: "", spelled ?: "", known};
    globs_walk(&(struct glob_walk){tree, true, false, NULL, note_path, &search}, selected);
}

void archive_files_add(struct archive_files *files, int tree, const char *glob, bool is_declared,
                       GHashTable *known) {
    archive_files_add_selected(files, tree, (struct globs){&glob, 1}, is_declared, known);
}

GPtrArray *archive_files_list(const struct archive_files *files, const struct project *project,
                              GError **error) {
    const GPtrArray *found = files->found;
    GPtrArray *paths = g_ptr_array_new();
    g_ptr_array_extend(paths, files->named, NULL, NULL);
    g_autoptr(GHashTable) ignored = project && found->len ? ignore_find_in_tree(project, found, error) : NULL;
    for (guint i = 0; ignored && i < found->len; i += 2)
        if (!g_hash_table_contains(ignored, found->pdata[i]) ||
            (!g_str_equal(found->pdata[i + 1], found->pdata[i]) &&
             g_hash_table_contains(ignored, found->pdata[i + 1])))
            g_ptr_array_add(paths, found->pdata[i]);
    return paths;
}
