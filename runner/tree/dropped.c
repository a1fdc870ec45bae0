#include "runner/tree/dropped.h"

#include "runner/store/files.h"
#include "runner/tree/worktree.h"
#include "spec/text/text.h"

#include <string.h>

enum { MAX_NAMED_IN_A_GROUP = 8, DEEPEST_NAME = 16 };
enum { MAX_FILES_SAVED = 1000, MAX_BYTES_SAVED = 32 << 20, LARGEST_FILE_SAVED = 8 << 20 };

/* The length of the path as far as a folder that only tools write to, with its slash; or 0. */
static size_t tool_folder_size(const char *path) {
    static const char *const names[] = {"node_modules", "__pycache__", ".pytest_cache", ".mypy_cache",
                                        ".ruff_cache",  ".venv",       "venv",          ".tox",
                                        ".cache",       ".gradle",     ".next",         NULL};
    for (const char *name = path, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        g_autofree char *folder = g_strndup(name, (size_t)(slash - name));
        if (text_index(names, folder) >= 0)
            return (size_t)(slash + 1 - path);
    }
    return 0;
}

/* The path's first `depth` names. With none, a file at the top is known by its extension. */
static char *shorten(const char *path, int depth) {
    if (!depth && !strchr(path, '/'))
        return strrchr(path + 1, '.') ? g_strconcat("*", strrchr(path, '.'), NULL) : g_strdup(path);
    size_t size = 0, most = tool_folder_size(path) ?: strlen(path);
    for (int level = 0; level < MAX(depth, 1) && size < most; level++)
        size += strcspn(path + size, "/") + (strchr(path + size, '/') != NULL);
    return g_strndup(path, size);
}

/* Of arrays of paths. Each lies at the top, or under one folder there. */
static GPtrArray *group_paths(const GPtrArray *paths) {
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; paths && i < paths->len; i++) {
        g_autofree char *name = shorten(paths->pdata[i], 0);
        GPtrArray *group = g_hash_table_lookup(by_name, name);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_name, g_steal_pointer(&name), group);
        }
        g_ptr_array_add(group, paths->pdata[i]);
    }
    return groups;
}

/* Stops once there are too many. */
static json_t *name_group(const GPtrArray *group, int depth) {
    json_t *names = json_array();
    for (guint i = 0; i < group->len && json_array_size(names) <= MAX_NAMED_IN_A_GROUP; i++) {
        g_autofree char *name = shorten(group->pdata[i], depth), *text = g_utf8_make_valid(name, -1);
        if (g_strcmp0(text, json_string_value(json_array_get(names, json_array_size(names) - 1))) != 0)
            json_array_append_new(names, json_string(text));
    }
    return names;
}

json_t *dropped_summary(const GPtrArray *paths) {
    g_autoptr(GPtrArray) groups = group_paths(paths);
    json_t *list = json_array();
    for (guint i = 0; i < groups->len; i++) {
        for (int depth = DEEPEST_NAME;; depth--) {
            g_autoptr(json_t) names = name_group(groups->pdata[i], depth);
            if (json_array_size(names) <= MAX_NAMED_IN_A_GROUP && json_array_extend(list, names) == 0)
                break;
        }
    }
    return list;
}

struct candidate {
    const char *path;
    struct stat status;
    guint in_group, in_folder; /* how many files were dropped there */
};

/* What a person writes comes in small numbers, so the fewer files lie with one, the sooner it is saved. */
static int by_company(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->in_group != b->in_group ? (int)a->in_group - (int)b->in_group
                                      : (int)a->in_folder - (int)b->in_folder;
}

static void add_candidates(GArray *candidates, int root, const GPtrArray *group) {
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < group->len; i++) {
        char *folder = g_path_get_dirname(group->pdata[i]);
        g_hash_table_insert(counts, folder,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, folder)) + 1));
    }
    for (guint i = 0; i < group->len; i++) {
        g_autofree char *folder = g_path_get_dirname(group->pdata[i]);
        struct candidate file = {.path = group->pdata[i],
                                 .in_group = group->len,
                                 .in_folder = GPOINTER_TO_UINT(g_hash_table_lookup(counts, folder))};
        if (!tool_folder_size(file.path) && worktree_stat(root, file.path, &file.status) &&
            S_ISREG(file.status.st_mode) && file.status.st_size <= LARGEST_FILE_SAVED)
            g_array_append_val(candidates, file);
    }
}

bool dropped_save_one(const struct project *project, const char *folder, const char *original, unsigned mode,
                      GBytes *content, GError **error) {
    struct subject text = files_subject(content);
    g_autoptr(GString) masked =
        mask_finds(project->mask, text) ? mask_ends(project->mask, text, text.size) : NULL;
    g_autofree char *name = mask_text(project->mask, original),
                    *path = g_build_filename(folder, name ?: original, NULL);
    g_mkdir_with_parents(folder, 0700); /* some of the files were private */
    return files_write(path, masked ? masked->str : text.bytes, masked ? masked->len : text.size, error) &&
           (chmod(path, (mode & 0777) | S_IRUSR) == 0 || fail_errno(error, "cannot write %s", path));
}

bool dropped_save(const struct project *project, int root, const GPtrArray *paths, const char *folder,
                  bool *any, GError **error) {
    g_autoptr(GPtrArray) groups = group_paths(paths);
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));
    for (guint i = 0; i < groups->len; i++)
        add_candidates(candidates, root, groups->pdata[i]);
    g_array_sort(candidates, by_company);
    gint64 room = MAX_BYTES_SAVED;
    for (guint i = 0; i < MIN(candidates->len, MAX_FILES_SAVED); i++) {
        const struct candidate *file = &g_array_index(candidates, struct candidate, i);
        g_autoptr(GBytes) content =
            file->status.st_size <= room ? worktree_content(root, file->path, &file->status) : NULL;
        if (!content)
            continue;
        if (!dropped_save_one(project, folder, file->path, file->status.st_mode, content, error))
            return false;
        room -= file->status.st_size;
        *any = true;
    }
    return true;
}
