/* Finds the paths that a glob matches, opening only the folders that could hold one. */
#include "spec/text/glob.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

struct walker {
    const struct glob_walk *walk;
    GString *path;
    GHashTable *links; /* the folders reached through a symlink so far, which ends a loop of them */
};

static bool look_at(const struct walker *walker, struct stat *status, int flags) {
    return fstatat(walker->walk->root, walker->path->len ? walker->path->str : ".", status, flags) == 0;
}

static bool may_enter(struct walker *walker, bool by_wildcard) {
    struct stat status;
    if (!look_at(walker, &status, AT_SYMLINK_NOFOLLOW) || !S_ISLNK(status.st_mode))
        return true;
    if (!walker->walk->follows_links || !look_at(walker, &status, 0))
        return false;
    walker->links = walker->links ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return !by_wildcard ||
           g_hash_table_add(walker->links, g_strdup_printf("%lu:%lu", status.st_dev, status.st_ino));
}

static void descend(struct walker *walker, const char *pattern);

static void step_into(struct walker *walker, const char *name, const char *pattern) {
    size_t size = walker->path->len;
    g_string_append(g_string_append(walker->path, size && walker->path->str[size - 1] != '/' ? "/" : ""),
                    name);
    if (g_strcmp0(walker->path->str, walker->walk->skipped) != 0)
        descend(walker, pattern);
    g_string_truncate(walker->path, size);
}

/* `wanted` is a pattern for one name, or NULL for any. */
static void for_each_name(struct walker *walker, const char *wanted, const char *pattern) {
    int fd = may_enter(walker, !wanted)
                 ? openat(walker->walk->root, walker->path->len ? walker->path->str : ".",
                          O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                 : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        bool hidden = *name == '.' && (!name[1] || g_str_equal(name, "..") || g_str_equal(name, ".git") ||
                                       g_str_equal(name, ".fleetrun"));
        if (!hidden && (!wanted || fnmatch(wanted, name, 0) == 0))
            g_ptr_array_add(names, g_strdup(name));
    }
    closedir(folder);
    for (guint i = 0; i < names->len; i++)
        step_into(walker, names->pdata[i], pattern);
}

static void arrive(struct walker *walker) {
    const struct glob_walk *walk = walker->walk;
    struct stat status;
    if (!look_at(walker, &status, walk->follows_links ? 0 : AT_SYMLINK_NOFOLLOW))
        return;
    if (S_ISDIR(status.st_mode) && walk->files_below)
        for_each_name(walker, NULL, "");
    else if (walker->path->len)
        walk->visit(walk->data, walker->path->str, &status);
}

static void descend(struct walker *walker, const char *pattern) {
    size_t size = strcspn(pattern, "/");
    const char *rest = pattern + size + (pattern[size] == '/');
    g_autofree char *name = g_strndup(pattern, size);
    bool is_fixed;
    g_autofree char *fixed = glob_fixed_part(name, &is_fixed);
    if (!*pattern || (g_str_equal(pattern, "**") && walker->walk->files_below)) {
        arrive(walker);
    } else if (g_str_equal(name, "**")) {
        descend(walker, rest);
        for_each_name(walker, NULL, pattern);
    } else if (is_fixed) {
        step_into(walker, size ? fixed : "/", rest);
    } else {
        for_each_name(walker, name, rest);
    }
}

void glob_walk(const struct glob_walk *walk, const char *pattern) {
    g_autoptr(GString) path = g_string_new(NULL);
    struct walker walker = {walk, path, NULL};
    descend(&walker, pattern);
    g_clear_pointer(&walker.links, g_hash_table_unref);
}
