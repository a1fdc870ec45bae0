#include "runner/store/store.h"

#include "runner/store/files.h"
#include "spec/text/digest.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_FILE_STEM = 120 };

char *store_project_root(const char *folder) {
    g_autofree char *top = g_strdup(folder);
    for (char *slash; (slash = strrchr(top, '/')); *slash = '\0') {
        g_autofree char *git = g_build_filename(top, ".git", NULL);
        if (access(git, F_OK) == 0)
            return g_steal_pointer(&top);
    }
    return g_strdup(folder);
}

struct run_folder *store_run(const char *root, const char *id) {
    struct run_folder *folder = g_new(struct run_folder, 1);
    folder->root = g_strdup(root);
    folder->id = g_strdup(id);
    folder->path = g_build_filename(root, STORE_RUNS, id, NULL);
    folder->journal = g_build_filename(folder->path, STORE_JOURNAL, NULL);
    folder->archive = g_strconcat(folder->path, STORE_ARCHIVE_SUFFIX, NULL);
    return folder;
}

void run_folder_free(struct run_folder *folder) {
    g_free(folder->root);
    g_free(folder->id);
    g_free(folder->path);
    g_free(folder->journal);
    g_free(folder->archive);
    g_free(folder);
}

static char *new_id(void) {
    gint64 now = g_get_real_time();
    struct tm utc;
    char second[32];
    (void)strftime(second, sizeof second, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){now / G_USEC_PER_SEC}, &utc));
    return g_strdup_printf("%s-%06ld", second, now % G_USEC_PER_SEC);
}

bool store_hide_from_git(const char *root, GError **error) {
    g_autofree char *ignore = g_build_filename(root, STORE_FOLDER, ".gitignore", NULL);
    struct stat status;
    return (stat(ignore, &status) == 0 && status.st_size) || files_write(ignore, "*\n", 2, error);
}

struct run_folder *store_create_run(const char *root, GError **error) {
    if (!store_hide_from_git(root, error))
        return NULL;
    for (;;) {
        g_autofree char *id = new_id();
        g_autoptr(RunFolder) folder = store_run(root, id);
        if (!files_make_parent(folder->path, error))
            return NULL;
        if (mkdir(folder->path, 0777) == 0)
            return g_steal_pointer(&folder);
        if (errno != EEXIST) {
            fail_errno(error, "cannot create %s", folder->path);
            return NULL;
        }
    }
}

static int newest_first(const void *left, const void *right) {
    return strcmp(*(char *const *)right, *(char *const *)left);
}

GPtrArray *store_list_runs(const char *root) {
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(root, STORE_RUNS, NULL);
    g_autoptr(GDir) runs = g_dir_open(path, 0, NULL);
    for (const char *name; runs && (name = g_dir_read_name(runs));)
        if (!name[strspn(name, "0123456789-")])
            g_ptr_array_add(ids, g_strdup(name));
    g_ptr_array_sort(ids, newest_first);
    return ids;
}

char *store_attempt_file(const struct run_folder *folder, const char *kind, const char *node, gint64 attempt,
                         const char *suffix) {
    g_autofree char *stem = g_uri_escape_string(node, "[],=@+", false);
    if (strlen(stem) > LONGEST_FILE_STEM)
        memcpy(stem + LONGEST_FILE_STEM - sizeof(struct digest), digest_of(node, strlen(node)).hex,
               sizeof(struct digest));
    return g_strdup_printf("%s/%s/%s.%ld.%s", folder->path, kind, stem, attempt, suffix);
}
