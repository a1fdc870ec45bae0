#include "attribution/test_files.h"

#include "spec/plan/test_paths.h"
#include "spec/text/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_ENTRIES = 50000, MAX_TRIES = 1000000 };

struct test_files {
    const struct plan *plan;
    GPtrArray *paths; /* sorted, so that those under one folder are together */
    int entries, tries;
};

/* What tools made or fetched is not the project's own. */
static const char *const foreign_folders[] = {"node_modules", "vendor", "target",      "build",
                                              "dist",         "venv",   "__pycache__", NULL};

static bool is_folder(DIR *parent, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* `folder` is empty, or ends in a slash. */
static void list_folder(struct test_files *tests, const char *folder, GPtrArray *folders) {
    g_autofree char *absolute = g_build_filename(tests->plan->project, folder, NULL);
    DIR *listing = opendir(absolute);
    if (!listing)
        return;
    for (const struct dirent *entry; tests->entries++ < MAX_ENTRIES && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || text_index(foreign_folders, entry->d_name) >= 0)
            continue;
        g_autofree char *path = g_strconcat(folder, entry->d_name, NULL);
        if (is_folder(listing, entry))
            g_ptr_array_add(folders, g_strconcat(path, "/", NULL));
        else if (path_is_test(path) && !g_hash_table_contains(tests->plan->guards, path))
            g_ptr_array_add(tests->paths, g_steal_pointer(&path));
    }
    closedir(listing);
}

struct test_files *test_files_find(const struct plan *plan) {
    struct test_files *tests = g_new(struct test_files, 1);
    *tests = (struct test_files){.plan = plan, .paths = g_ptr_array_new_with_free_func(g_free)};
    /* Breadth first, so that one deep folder of data cannot use up the search. */
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(""));
    for (guint i = 0; i < folders->len && tests->entries < MAX_ENTRIES; i++)
        list_folder(tests, folders->pdata[i], folders);
    g_ptr_array_sort(tests->paths, text_compare);
    return tests;
}

void test_files_free(struct test_files *tests) {
    g_ptr_array_unref(tests->paths);
    g_free(tests);
}

static guint first_from(const GPtrArray *paths, const char *start) {
    guint low = 0;
    for (guint high = paths->len; low < high;) {
        guint middle = (low + high) / 2;
        if (strcmp(paths->pdata[middle], start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_kept_from(const struct node *node, const char *path) {
    for (int i = 0; i < node->verify.count; i++)
        if (node->verify.items[i].kind == CHECK_UNCHANGED && globs_match(node->verify.items[i].globs, path))
            return true;
    return globs_match(node->protect, path) || globs_exclude(node->writes, path) ||
           (node->role->writes.items && !globs_match(node->role->writes, path));
}

const char *test_files_open_to(struct test_files *tests, const struct node *node) {
    for (int i = 0; i < node->writes.count; i++) {
        struct glob_item item = globs_item(node->writes, i);
        if (item.excludes)
            continue;
        bool whole;
        g_autofree char *prefix = glob_fixed_part(item.pattern, &whole);
        for (guint j = first_from(tests->paths, prefix); j < tests->paths->len && tests->tries < MAX_TRIES;
             j++) {
            const char *path = tests->paths->pdata[j];
            if (!g_str_has_prefix(path, prefix))
                break;
            tests->tries++;
            if (glob_matches(item.pattern, path) && !is_kept_from(node, path))
                return path;
        }
    }
    return NULL;
}
