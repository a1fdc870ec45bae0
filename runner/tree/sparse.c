#include "runner/tree/sparse.h"

#include "runner/store/files.h"
#include "runner/tree/worktree.h"

bool sparse_is_used(const struct project *project) {
    g_autofree char *patterns =
        project->git_dir ? g_build_filename(project->git_dir, "info", "sparse-checkout", NULL) : NULL;
    return patterns && !project->no_git && g_file_test(patterns, G_FILE_TEST_EXISTS);
}

const struct index_entry *sparse_entry(GHashTable *index, int root, const char *path) {
    const struct index_entry *entry = g_hash_table_lookup(index, path);
    return entry && entry->skipped && entry->mode != MODE_GITLINK &&
                   !worktree_stat(root, path, &(struct stat){0})
               ? entry
               : NULL;
}

GBytes *sparse_read(const struct repository *repository, const struct index_entry *entry, const char *path,
                    struct version *version, GError **error) {
    GBytes *content = repository_content(repository, entry->id, path, error);
    struct subject text = files_subject(content);
    *version = (struct version){git_checkout_mode(entry->mode), digest_of(text.bytes, text.size)};
    return content;
}

bool sparse_check_out(const struct git *git, const GPtrArray *paths, GError **error) {
    g_autoptr(GBytes) list = git_join_paths(paths, "");
    struct git_call include = {GIT_WORDS("update-index", "--no-skip-worktree", "-z", "--stdin"), list, 0,
                               NULL},
                    check_out = {GIT_WORDS("checkout-index", "-u", "-z", "--stdin"), list, 0, NULL};
    return !paths->len || (git_do(git, include, error) && git_do(git, check_out, error));
}

GHashTable *sparse_find(const struct project *project, struct edits edits, struct arena *arena,
                        GError **error) {
    GHashTable *paths =
        arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
    if (!sparse_is_used(project))
        return paths;
    struct repository repository = {.git = {.dir = project->root, .git_dir = project->git_dir}};
    GHashTable *index = repository_read_index(arena, &repository.git, error);
    for (const struct edit *edit = edits.items; index && edit < edits.items + edits.count; edit++) {
        const struct index_entry *entry = sparse_entry(index, project->tree, edit->path);
        struct version version;
        g_autoptr(GBytes) content =
            entry ? sparse_read(&repository, entry, edit->path, &version, error) : NULL;
        if (entry && !content)
            return NULL;
        if (entry && version_equal(&version, &edit->before))
            g_hash_table_add(paths, (void *)edit->path);
    }
    return index ? paths : NULL;
}
