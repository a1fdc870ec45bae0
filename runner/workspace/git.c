#include "runner/workspace/git.h"

#include "runner/process/spawn.h"
#include "runner/store/files.h"
#include "runner/workspace/blobs.h"
#include "runner/workspace/worktree.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* By-products that are no one's edit, whether or not the project says so. */
#define ALWAYS_IGNORED "__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n"
/* A plain folder has had no reason to list these. */
#define IGNORED_WITHOUT_GIT "node_modules/\n.venv/\n.cache/\n*.o\n"

struct git_call {
    const char *git_dir, *work_tree, *scratch;
    const char *const *words;
    const char *input; /* a file, or NULL */
    int worst_status;  /* that is no error */
    bool own_settings; /* leave out the user's */
};

static bool redirects_git(G_GNUC_UNUSED void *data, const char *name, G_GNUC_UNUSED const char *value) {
    return g_str_has_prefix(name, "GIT_") && !g_str_has_prefix(name, "GIT_CONFIG") &&
           !g_str_equal(name, "GIT_EXEC_PATH");
}

static struct invocation *describe_call(const struct git_call *call) {
    struct invocation *git = invocation_new(call->work_tree ?: call->scratch, environ);
    invocation_filter(git, redirects_git, NULL);
    invocation_set(git, "GIT_DIR", call->git_dir);
    /* Else git returns zlib's memory to the kernel after every file, which is a third of a large patch's
     * cost. */
    invocation_set(git, "MALLOC_TOP_PAD_", "4194304");
    if (call->work_tree)
        invocation_set(git, "GIT_WORK_TREE", call->work_tree);
    if (call->own_settings) {
        invocation_set(git, "GIT_CONFIG_GLOBAL", "/dev/null");
        invocation_set(git, "GIT_CONFIG_NOSYSTEM", "1");
    }
    const char *start[] = {"git", "--no-optional-locks", "-c", "core.fsmonitor=false"};
    for (size_t i = 0; i < G_N_ELEMENTS(start); i++)
        invocation_add(git, start[i]);
    for (const char *const *word = call->words; *word; word++)
        invocation_add(git, *word);
    return git;
}

static int open_scratch_file(const char *scratch) {
    g_autofree char *path = g_build_filename(scratch, "git.XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    unlink(path);
    return fd;
}

/* Returns what git printed. */
static GBytes *run_git(const struct git_call *call, GError **error) {
    g_autoptr(Invocation) git = describe_call(call);
    g_auto(Descriptor) input = open(call->input ?: "/dev/null", O_RDONLY | O_CLOEXEC);
    g_auto(Descriptor) output = open_scratch_file(call->scratch);
    g_auto(Descriptor) errors = open_scratch_file(call->scratch);
    if (input < 0 || output < 0 || errors < 0) {
        fail_errno(error, "cannot write in %s", call->scratch);
        return NULL;
    }
    pid_t pid = spawn(git, (int[]){input, output, errors}, 3, error);
    int status = -1;
    if (pid < 0)
        return NULL;
    waitpid(pid, &status, 0);
    GBytes *printed =
        WIFEXITED(status) && WEXITSTATUS(status) <= call->worst_status ? files_map_fd(output) : NULL;
    if (!printed) {
        char said[400] = "";
        (void)!pread(errors, said, sizeof said - 1, 0);
        fail(error, "git failed: %s", g_strchomp(said));
    }
    return printed;
}

bool git_make_empty(const char *git_dir, GError **error) {
    g_autofree char *head = g_build_filename(git_dir, "HEAD", NULL),
                    *objects = g_build_filename(git_dir, "objects", NULL),
                    *refs = g_build_filename(git_dir, "refs", NULL);
    static const char branch[] = "ref: refs/heads/main\n";
    g_mkdir_with_parents(objects, 0700);
    g_mkdir_with_parents(refs, 0700);
    return files_write(head, branch, strlen(branch), error);
}

static char *make_empty_repository(const char *scratch, GError **error) {
    g_autofree char *path = g_build_filename(scratch, "git", NULL);
    return git_make_empty(path, error) ? g_steal_pointer(&path) : NULL;
}

static bool copy_ignore_file(int root, const char *folder, const char *start, const char *rules,
                             GError **error) {
    g_autofree char *name = g_build_filename(folder, ".gitignore", NULL),
                    *path = g_build_filename(rules, name, NULL);
    g_autoptr(GBytes) content = NULL;
    g_autoptr(GString) text = g_string_new(start);
    struct version version;
    if (worktree_read(root, name, &version, &content, NULL) && S_ISREG(version.mode) &&
        g_bytes_get_size(content)) {
        gsize size;
        const char *bytes = g_bytes_get_data(content, &size);
        size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        g_string_append_len(text, bytes + mark, (gssize)(size - mark));
    }
    return !text->len || files_write(path, text->str, text->len, error);
}

/* git cannot see into a view, so it is shown a tree that holds the view's ignore files and nothing else. */
static bool gather_rules(const struct site *site, int root, const GPtrArray *paths, const char *rules,
                         GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool ok = files_remove(rules, error) &&
              copy_ignore_file(root, "", site->git_dir ? ALWAYS_IGNORED : ALWAYS_IGNORED IGNORED_WITHOUT_GIT,
                               rules, error);
    for (guint i = 0; ok && i < paths->len; i++) {
        g_autofree char *folder = g_strdup(paths->pdata[i]);
        for (char *slash; ok && (slash = strrchr(folder, '/'));) {
            *slash = '\0';
            if (!g_hash_table_add(seen, g_strdup(folder)))
                break;
            ok = copy_ignore_file(root, folder, "", rules, error);
        }
    }
    return ok;
}

bool git_find_ignored(const struct site *site, int root, const GPtrArray *paths, GHashTable *ignored,
                      const char *scratch, GError **error) {
    if (site->once_ignored) {
        for (guint i = 0; i < paths->len; i++)
            if (g_hash_table_contains(site->once_ignored, paths->pdata[i]))
                g_hash_table_add(ignored, g_strdup(paths->pdata[i]));
        return true;
    }
    g_autofree char *rules = g_build_filename(scratch, "rules", NULL),
                    *input = g_build_filename(scratch, "paths", NULL);
    g_autofree char *git_dir =
        site->git_dir ? g_strdup(site->git_dir) : make_empty_repository(scratch, error);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) /* with "./", a leading colon is not pathspec magic */
        g_string_append_len(g_string_append(list, "./"), paths->pdata[i],
                            (gssize)strlen(paths->pdata[i]) + 1);
    if (!git_dir || !gather_rules(site, root, paths, rules, error) ||
        !files_write(input, list->str, list->len, error))
        return false;
    const char *words[] = {"check-ignore", "--no-index", "--stdin", "-z", NULL};
    g_autoptr(GBytes) found =
        run_git(&(struct git_call){git_dir, rules, scratch, words, input, 1, false}, error);
    gsize size = 0;
    const char *names = found ? g_bytes_get_data(found, &size) : NULL;
    for (size_t at = 0; at < size; at += strlen(names + at) + 1)
        g_hash_table_add(ignored, g_strdup(names + at + strlen("./")));
    return found;
}

GHashTable *git_ignored_in_tree(const struct site *site, const GPtrArray *paths) {
    g_autoptr(GHashTable) ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *scratch = g_build_filename(site->temporary, "fleetrun.XXXXXX", NULL);
    if (!paths->len || !g_mkdtemp(scratch))
        return NULL;
    bool known = git_find_ignored(site, site->tree, paths, ignored, scratch, NULL);
    files_remove(scratch, NULL);
    return known ? g_steal_pointer(&ignored) : NULL;
}

bool git_tracks(struct site *site, const char *path, const char *scratch) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->tracked_lock);
    if (site->git_dir && !site->tracked) {
        const char *words[] = {"ls-files", "-z", "--recurse-submodules", NULL};
        site->tracked = g_hash_table_new(g_str_hash, g_str_equal);
        site->tracked_names =
            run_git(&(struct git_call){site->git_dir, site->root, scratch, words, NULL, 0, false}, NULL);
        gsize size = 0;
        const char *names = site->tracked_names ? g_bytes_get_data(site->tracked_names, &size) : NULL;
        for (size_t at = 0; at < size; at += strlen(names + at) + 1)
            g_hash_table_add(site->tracked, (void *)(names + at));
    }
    return site->tracked && g_hash_table_contains(site->tracked, path);
}

bool git_tracks_anything(struct site *site, const char *scratch) {
    git_tracks(site, "", scratch);
    return site->tracked && g_hash_table_size(site->tracked);
}

GBytes *git_committed(const struct site *site, const char *path, const char *scratch) {
    g_autofree char *name = g_strconcat("HEAD:", path, NULL);
    const char *words[] = {"cat-file", "blob", name, NULL};
    return run_git(&(struct git_call){site->git_dir, site->root, scratch, words, NULL, 0, false}, NULL);
}

static bool put_version(FILE *stream, const struct site *site, const char *path,
                        const struct version *version, GError **error) {
    g_autoptr(GBytes) content = blob_load_masked(site, &version->digest, error);
    if (!content)
        return false;
    struct subject text = files_subject(content);
    g_autofree char *quoted = g_strescape(path, NULL);
    const char *file_mode = version->mode & S_IXUSR ? "100755" : "100644";
    (void)fprintf(stream, "M %s inline \"%s\"\ndata %zu\n", S_ISLNK(version->mode) ? "120000" : file_mode,
                  quoted, text.size);
    (void)fwrite(text.bytes, 1, text.size, stream);
    (void)fputc('\n', stream);
    return true;
}

/* Two commits with no parent, one of the files before and one after, for git to compare. */
static bool write_import(const struct site *site, struct edits edits, const char *path, GError **error) {
    FILE *stream = fopen(path, "we");
    if (!stream)
        return fail_errno(error, "cannot write %s", path);
    bool ok = true;
    for (int after = 0; after <= 1; after++) {
        (void)fprintf(stream, "commit refs/heads/%s\ncommitter fleetrun <> 0 +0000\ndata 0\n",
                      after ? "after" : "before");
        for (const struct edit *edit = edits.items; ok && edit < edits.items + edits.count; edit++) {
            const struct version *version = after ? &edit->after : &edit->before;
            ok = !version->mode || edit->traits & EDIT_IGNORED ||
                 put_version(stream, site, edit->path, version, error);
        }
    }
    bool failed = ferror(stream);
    failed |= fclose(stream) != 0;
    return ok && (!failed || fail_errno(error, "cannot write %s", path));
}

static GBytes *make_patch(const struct site *site, struct edits edits, const char *scratch, GError **error) {
    const char *import[] = {"-c", "fastimport.unpackLimit=0", "-c",          "pack.compression=0",
                            "-c", "core.fsync=none",          "fast-import", "--quiet",
                            NULL};
    const char *compare[] = {"diff-tree", "-r", "--binary", "-M", "before", "after", "--", NULL};
    g_autofree char *git_dir = make_empty_repository(scratch, error),
                    *input = g_build_filename(scratch, "import", NULL);
    g_autoptr(GBytes) imported =
        git_dir && write_import(site, edits, input, error)
            ? run_git(&(struct git_call){git_dir, NULL, scratch, import, input, 0, true}, error)
            : NULL;
    return imported ? run_git(&(struct git_call){git_dir, NULL, scratch, compare, NULL, 0, true}, error)
                    : NULL;
}

bool git_write_patch(const struct site *site, struct edits edits, const char *path, GError **error) {
    if (!edits.count)
        return files_write(path, "", 0, error);
    if (site->once_ignored)
        return true;
    g_autofree char *scratch = NULL;
    g_auto(Descriptor) slot = site_claim_slot(site, "patch", &scratch, error);
    if (slot < 0)
        return false;
    g_autofree char *work = g_build_filename(scratch, "work", NULL);
    g_autoptr(GBytes) patch = files_remove(work, error) ? make_patch(site, edits, work, error) : NULL;
    files_remove(work, NULL);
    return patch && files_replace(path, g_bytes_get_data(patch, NULL), g_bytes_get_size(patch), error);
}
