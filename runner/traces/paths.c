/* Opens files and walks folders. */
#include "runner/traces/source.h"

#include "runner/store/files.h"
#include "runner/store/store.h"
#include "runner/store/unpack.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMATS_HINT                                                                                         \
    HINT "give an archive, a Who&When log, OpenAI or Anthropic messages, or what an agent's CLI printed"

struct walk {
    const struct trace_visitor *visitor;
    GHashTable *folders; /* the device and inode of each one entered */
    bool found;
};

/* Stops just past the limit. NULL with errno set. */
static GBytes *read_pipe(int fd) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    char block[64 << 10];
    for (ssize_t size; bytes->len <= TRACE_FILE_LIMIT && (size = read(fd, block, sizeof block));) {
        if (size < 0)
            return NULL;
        g_string_append_len(bytes, block, size);
    }
    return g_string_free_to_bytes(g_steal_pointer(&bytes));
}

static bool is_zstd(GBytes *bytes) {
    return g_bytes_get_size(bytes) >= 4 && memcmp(g_bytes_get_data(bytes, NULL), "\x28\xb5\x2f\xfd", 4) == 0;
}

static void read_archive(const char *path, const char *shown, const struct trace_visitor *visitor) {
    g_autoptr(GError) error = NULL;
    struct run_state *run = unpack_state(path, &error);
    if (!run) {
        traces_complain(visitor, "%s", error->message);
        return;
    }
    traces_read_run(shown, run, visitor);
    state_free(run);
}

/* A file that was only come upon may be anything, unless it is called JSON and is not. */
static bool read_contents(const char *file, GBytes *bytes, bool named, const struct trace_visitor *visitor) {
    bool fits = g_bytes_get_size(bytes) <= TRACE_FILE_LIMIT;
    enum contents contents = fits ? traces_read_bytes(file, bytes, visitor) : CONTENTS_NO_JSON;
    bool called_json = g_str_has_suffix(file, ".json") || g_str_has_suffix(file, ".jsonl");
    if (contents == CONTENTS_TRACES)
        return true;
    if (!named && !(called_json && contents == CONTENTS_NO_JSON))
        return false;
    if (!fits)
        traces_complain(visitor, "%s: larger than the limit of %d MiB", file, TRACE_FILE_LIMIT >> 20);
    else if (!g_bytes_get_size(bytes))
        traces_complain(visitor, "%s: empty", file);
    else
        traces_complain(visitor, "%s: %s" FORMATS_HINT, file,
                        contents == CONTENTS_NO_JSON ? "not JSON" : "not a trace of a known format");
    return true;
}

/* False if it was passed over. */
static bool read_file(const char *path, bool named, const struct trace_visitor *visitor) {
    g_autofree char *shown = g_utf8_make_valid(path, -1);
    bool is_stdin = g_str_equal(path, "-");
    g_auto(Descriptor) fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool mappable = fd >= 0 && !is_stdin && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    g_autoptr(GBytes) bytes = fd < 0 ? NULL : mappable ? files_read_fd(fd) : read_pipe(fd);
    if (!bytes)
        traces_complain(visitor, "cannot read %s: %s", shown, g_strerror(errno));
    else if (is_zstd(bytes) && mappable)
        read_archive(path, shown, visitor);
    else if (is_zstd(bytes))
        traces_complain(visitor, "%s: an archive cannot be read from a pipe" HINT "give its path", shown);
    else
        return read_contents(shown, bytes, named, visitor);
    return true;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int by_bytes(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* A run's folder holds its agents' output, which its archive beside it has too. */
static bool is_archived(const char *folder) {
    g_autofree char *archive = g_strconcat(folder, STORE_ARCHIVE_SUFFIX, NULL);
    return g_file_test(archive, G_FILE_TEST_IS_REGULAR);
}

static void walk_folder(struct walk *walk, const char *folder, const struct stat *identity) {
    if (!g_hash_table_add(walk->folders, g_strdup_printf("%lu:%lu", identity->st_dev, identity->st_ino)))
        return;
    g_autofree struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, by_bytes);
    if (count < 0) {
        traces_complain(walk->visitor, "cannot read %s: %s", folder, g_strerror(errno));
        walk->found = true;
    }
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(folder, entries[i]->d_name, NULL);
        struct stat status;
        free(entries[i]);
        bool known = stat(path, &status) == 0;
        bool dangling = !known && (errno == ENOENT || errno == ELOOP);
        if (known && S_ISDIR(status.st_mode) && !is_archived(path))
            walk_folder(walk, path, &status);
        else if (known ? S_ISREG(status.st_mode) : !dangling)
            walk->found |= read_file(path, false, walk->visitor);
    }
}

void traces_read_path(const char *path, const struct trace_visitor *visitor) {
    struct stat status;
    if (g_str_equal(path, "-") || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        read_file(path, true, visitor);
        return;
    }
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct walk walk = {visitor, folders, false};
    walk_folder(&walk, path, &status);
    if (!walk.found)
        traces_complain(visitor, "%s: no traces in this folder" FORMATS_HINT, path);
}
