/* Finds the paths that a glob matches, opening only the folders that could hold one. */
#include "spec/text/glob.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct walker {
    const struct glob_search *search;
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

static bool is_link(const struct walker *walker, unsigned char type) {
    struct stat status;
    return type == DT_LNK ||
           (type == DT_UNKNOWN && look_at(walker, &status, AT_SYMLINK_NOFOLLOW) && S_ISLNK(status.st_mode));
}

struct entry {
    const char *name;
    unsigned char type; /* as readdir gives it */
    bool is_named;
};

static void step_into(struct walker *walker, struct entry entry, const char *pattern) {
    const struct glob_search *search = walker->search;
    size_t size = walker->path->len;
    g_string_append(g_string_append(walker->path, size && walker->path->str[size - 1] != '/' ? "/" : ""),
                    entry.name);
    const char *path = walker->path->str;
    if (g_strcmp0(path, walker->walk->skipped) != 0 && !globs_exclude(search->exclusions, path)) {
        if (search->meet_link && is_link(walker, entry.type))
            search->meet_link(walker->walk->data, path, pattern, entry.is_named);
        else
            descend(walker, pattern);
    }
    g_string_truncate(walker->path, size);
}

static void clear_entry(void *entry) {
    g_free((char *)((struct entry *)entry)->name);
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
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct entry));
    g_array_set_clear_func(entries, clear_entry);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        bool hidden = *name == '.' && (!name[1] || g_str_equal(name, "..") || g_str_equal(name, ".git") ||
                                       g_str_equal(name, ".fleetrun"));
        if (!hidden && (walker->walk->visit || entry->d_type != DT_REG) &&
            (!wanted || glob_matches_name(wanted, name)))
            g_array_append_vals(entries, &(struct entry){g_strdup(name), entry->d_type, wanted}, 1);
    }
    closedir(folder);
    for (guint i = 0; i < entries->len; i++)
        step_into(walker, g_array_index(entries, struct entry, i), pattern);
}

static void arrive(struct walker *walker) {
    const struct glob_walk *walk = walker->walk;
    struct stat status;
    if (!look_at(walker, &status, walk->follows_links ? 0 : AT_SYMLINK_NOFOLLOW))
        return;
    bool enters = S_ISDIR(status.st_mode) && walk->files_below;
    if (walk->visit && walker->path->len && (!enters || walker->search->visits_folders))
        walk->visit(walk->data, walker->path->str, &status);
    if (enters)
        for_each_name(walker, NULL, "");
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
        if (walker->search->is_shallow)
            return;
        descend(walker, rest);
        for_each_name(walker, NULL, pattern);
    } else if (is_fixed) {
        step_into(walker, (struct entry){size ? fixed : "/", DT_UNKNOWN, true}, rest);
        if (!g_str_equal(name, fixed))
            step_into(walker, (struct entry){name, DT_UNKNOWN, true}, rest);
    } else {
        for_each_name(walker, name, rest);
    }
}

void glob_search(const struct glob_search *search, const char *pattern) {
    g_autoptr(GString) path = g_string_new(NULL);
    struct walker walker = {search, &search->walk, path, NULL};
    descend(&walker, pattern);
    g_clear_pointer(&walker.links, g_hash_table_unref);
}

void glob_walk(const struct glob_walk *walk, const char *pattern) {
    glob_search(&(struct glob_search){.walk = *walk}, pattern);
}

void globs_walk(const struct glob_walk *walk, struct globs globs) {
    struct globs exclusions = globs_exclusions(globs);
    for (int i = 0; i < globs.count; i++) {
        bool precedes = globs.items + i < exclusions.items;
        if (!globs_item(globs, i).excludes)
            glob_search(&(struct glob_search){*walk, .exclusions = precedes ? exclusions : (struct globs){0}},
                        globs_item(globs, i).pattern);
    }
}
