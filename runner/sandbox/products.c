#include "runner/sandbox/products.h"

#include "runner/tree/ignore.h"
#include "runner/tree/repository.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The length, with its slash, of the innermost folder below the root that holds the path and one of `names`;
 * or 0. */
static size_t find_holder(const struct project *project, const char *path, const char *const *names) {
    for (const char *slash = strrchr(path, '/'); slash; slash = memrchr(path, '/', (size_t)(slash - path)))
        for (const char *const *name = names; *name; name++) {
            g_autofree char *mark = g_strdup_printf("%.*s/%s", (int)(slash - path), path, *name);
            if (faccessat(project->tree, mark, F_OK, 0) == 0)
                return (size_t)(slash + 1 - path);
        }
    return 0;
}

bool products_folder_holds(const struct project *project, const char *path) {
    static const char *const marks[] = {"CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG", NULL};
    return find_holder(project, path, marks);
}

/* `indexes` keeps each repository's, by its folder. One that git cannot read tracks nothing. */
static bool is_tracked(const struct project *project, const char *path, GHashTable *indexes,
                       struct arena *arena) {
    size_t size = find_holder(project, path, (const char *const[]){".git", NULL});
    g_autofree char *dir = g_strdup_printf("%s/%.*s", project->root, (int)size, path);
    struct git git = {.dir = dir, .git_dir = size ? ".git" : project->git_dir};
    if (git.git_dir && !g_hash_table_contains(indexes, dir))
        g_hash_table_insert(indexes, (void *)arena_string(arena, dir),
                            repository_read_index(arena, &git, NULL));
    GHashTable *index = g_hash_table_lookup(indexes, dir);
    return index && g_hash_table_contains(index, path + size);
}

GHashTable *products_find(const struct project *project, const GPtrArray *paths, GError **error) {
    GHashTable *products = ignore_find_in_tree(project, paths, error);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; products && i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if ((g_hash_table_contains(products, path) || products_folder_holds(project, path)) &&
            !is_tracked(project, path, indexes, arena))
            g_hash_table_add(products, g_strdup(path));
        else
            g_hash_table_remove(products, path);
    }
    return products;
}
