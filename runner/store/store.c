#include "runner/store/store.h"

#include "runner/store/files.h"
#include "spec/text/digest.h"
#include "spec/text/path.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_FILE_STEM_SIZE = 120 };

static bool holds(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

struct run_folder *store_run(const char *root, const char *id) {
    struct run_folder *folder = g_new(struct run_folder, 1);
    folder->root = g_strdup(root);
    folder->lock = -1;
    folder->id = g_strdup(id);
    folder->path = g_build_filename(root, STORE_RUNS, id, NULL);
    folder->journal = g_build_filename(folder->path, STORE_JOURNAL, NULL);
    folder->archive = g_strconcat(folder->path, STORE_ARCHIVE_SUFFIX, NULL);
    return folder;
}

void run_folder_free(struct run_folder *folder) {
    if (folder->lock >= 0)
        close(folder->lock);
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
            return store_lock(folder, error) ? g_steal_pointer(&folder) : NULL;
        if (errno != EEXIST) {
            fail_errno(error, "cannot create %s", folder->path);
            return NULL;
        }
    }
}

static int open_lock(const struct run_folder *folder, int flags) {
    g_autofree char *path = g_build_filename(folder->path, "lock", NULL);
    return open(path, flags | O_CLOEXEC, 0666);
}

/* As store_runner. */
static pid_t find_holder(int fd) {
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

/* A helper that shares a runner's descriptors keeps its lock for a moment after that is killed. */
static void outwait_helpers(int fd) {
    enum { TRIES = 200, PAUSE_MICROSECONDS = 10000 };
    for (int i = 0; i < TRIES; i++) {
        pid_t holder = find_holder(fd);
        if (!holder || (holder > 0 && (kill(holder, 0) == 0 || errno != ESRCH)))
            return;
        g_usleep(PAUSE_MICROSECONDS);
    }
}

/* A POSIX lock names its holder, can be asked about without being taken, and is not inherited. */
bool store_lock(struct run_folder *folder, GError **error) {
    int fd = open_lock(folder, O_RDWR | O_CREAT);
    if (fd >= 0)
        outwait_helpers(fd);
    if (fd >= 0 && fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0) {
        folder->lock = fd;
        return true;
    }
    if (fd >= 0 && (errno == EAGAIN || errno == EACCES))
        fail(error, "run %s is still under way" HINT "wait for it, or stop it with fleetrun cancel",
             folder->id);
    else
        fail_errno(error, "cannot lock %s", folder->path);
    if (fd >= 0)
        close(fd);
    return false;
}

pid_t store_runner(const struct run_folder *folder) {
    if (folder->lock >= 0)
        return getpid(); /* closing a second descriptor would drop the lock */
    int fd = open_lock(folder, O_RDONLY);
    if (fd < 0)
        return 0;
    pid_t holder = find_holder(fd);
    close(fd);
    return holder;
}

bool store_has_begun(const struct run_folder *folder) {
    return holds(folder->path, STORE_RESOLVED);
}

bool store_is_aside(const struct run_folder *folder) {
    return holds(folder->path, STORE_ASIDE);
}

gint64 store_idle_time(const struct run_folder *folder) {
    struct stat status = {0};
    stat(folder->path, &status);
    /* Reading a journal touches the folder, so the archive is the better witness where there is one. */
    stat(folder->archive, &status);
    return MAX(g_get_real_time() - status.st_mtime * G_USEC_PER_SEC, 0);
}

bool store_remove(const struct run_folder *folder, GError **error) {
    g_autofree char *resolved = g_build_filename(folder->path, STORE_RESOLVED, NULL);
    return files_remove(resolved, error) && files_remove(folder->archive, error) &&
           files_remove(folder->path, error);
}

static int newest_first(const void *left, const void *right) {
    return strcmp(*(char *const *)right, *(char *const *)left);
}

bool store_is_id(const char *name) {
    return *name && !name[strspn(name, "0123456789-")];
}

GPtrArray *store_list_runs(const char *root) {
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(root, STORE_RUNS, NULL);
    g_autoptr(GDir) runs = g_dir_open(path, 0, NULL);
    for (const char *name; runs && (name = g_dir_read_name(runs));)
        if (store_is_id(name))
            g_ptr_array_add(ids, g_strdup(name));
    g_ptr_array_sort(ids, newest_first);
    return ids;
}

char *store_attempt_file(const struct run_folder *folder, const char *kind, const char *node, gint64 attempt,
                         const char *suffix) {
    g_autofree char *stem = g_uri_escape_string(node, "[],=@+", false);
    if (strlen(stem) > MAX_FILE_STEM_SIZE)
        memcpy(stem + MAX_FILE_STEM_SIZE - sizeof(struct digest), digest_of(node, strlen(node)).hex,
               sizeof(struct digest));
    return g_strdup_printf("%s/%s/%s.%ld.%s", folder->path, kind, stem, attempt, suffix);
}

/* A file from outside the project goes under its position, since its name alone may be taken. */
char *store_source(const struct run_folder *folder, const char *root, const char *path, guint index) {
    const char *inside = path_within(root, path);
    g_autofree char *name =
        inside ? g_utf8_make_valid(inside, -1) : g_strdup_printf("outside/%u%s", index, strrchr(path, '/'));
    return g_build_filename(folder->path, "plan", name, NULL);
}
