#include "runner/tree/survey.h"

#include "runner/store/files.h"
#include "runner/tree/ignore.h"
#include "runner/tree/scratch.h"
#include "runner/tree/worktree.h"

#include <unistd.h>

/* Files are dated by a clock that lags by up to this. */
#define CLOCK_TICK (10 * G_TIME_SPAN_MILLISECOND)

static GBytes *ask_git(const struct project *project, struct git_call call) {
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *slot_path = NULL;
    g_auto(Descriptor) slot =
        project->git_dir ? -1 : slot_claim(project->scratch, project->root, "survey", &slot_path, NULL);
    struct git git;
    return (project->git_dir || slot >= 0) && ignore_git_of(project, slot_path, arena, &git, NULL)
               ? git_call(&git, call, NULL)
               : NULL;
}

struct dating {
    int tree;
    struct stat outputs[2]; /* our own, which may be sent to a file in the project */
    GHashTable *folders;
    gint64 last;
};

static bool is_our_output(const struct dating *dating, const struct stat *status) {
    for (size_t i = 0; i < G_N_ELEMENTS(dating->outputs); i++)
        if (dating->outputs[i].st_ino == status->st_ino && dating->outputs[i].st_dev == status->st_dev)
            return true;
    return false;
}

/* Only its folder shows when a file was removed. */
static void date_folders(struct dating *dating, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat status;
    if (g_hash_table_contains(dating->folders, folder))
        return;
    if (fstatat(dating->tree, folder, &status, AT_SYMLINK_NOFOLLOW) == 0)
        dating->last = MAX(dating->last, nanoseconds_of(status.st_ctim) / 1000);
    g_hash_table_add(dating->folders, g_strdup(folder));
    date_folders(dating, folder);
}

static void date_file(void *data, const char *path) {
    struct dating *dating = data;
    struct stat status;
    date_folders(dating, path);
    if (fstatat(dating->tree, path, &status, AT_SYMLINK_NOFOLLOW) != 0 || is_our_output(dating, &status))
        return;
    g_autofree char *inner =
        S_ISDIR(status.st_mode) ? g_strndup(path, strlen(path) - g_str_has_suffix(path, "/")) : NULL;
    if (inner) /* a repository of its own */
        worktree_list(dating->tree, inner, date_file, dating, NULL);
    else
        dating->last = MAX(dating->last, nanoseconds_of(status.st_ctim) / 1000 + CLOCK_TICK);
}

gint64 survey_last_edit(const struct project *project) {
    g_autoptr(GBytes) listing =
        ask_git(project, (struct git_call){.words = GIT_WORDS("ls-files", "-z", "--cached", "--others",
                                                              "--exclude-standard")});
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct dating dating = {.tree = project->tree, .folders = folders};
    fstat(STDOUT_FILENO, &dating.outputs[0]);
    fstat(STDERR_FILENO, &dating.outputs[1]);
    size_t at = 0;
    for (const char *path; (path = git_next_record(listing, &at));)
        date_file(&dating, path);
    return dating.last;
}

bool survey_finds(const struct project *project, const char *word) {
    g_autoptr(GBytes) found =
        ask_git(project, (struct git_call){.words = GIT_WORDS("grep", "--untracked", "-lIF", "-e", word),
                                           .worst_status = 1});
    return !found || g_bytes_get_size(found);
}

static void add_touched(const struct project *project, GBytes *listing, gint64 time, GPtrArray *paths) {
    size_t at = 0;
    struct stat status;
    for (const char *path; (path = git_next_record(listing, &at));)
        if (worktree_stat(project->tree, path, &status) && S_ISREG(status.st_mode) &&
            file_touched_since(&status, time * 1000))
            g_ptr_array_add(paths, g_strdup(path));
}

GPtrArray *survey_newcomers(const struct project *project, struct origin origin) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GBytes) untracked = ask_git(
        project, (struct git_call){.words = GIT_WORDS("ls-files", "-z", "--others", "--exclude-standard")});
    g_autoptr(GBytes) added =
        origin.commit
            ? ask_git(project, (struct git_call){.words = GIT_WORDS("diff-index", "-z", "--name-only",
                                                                    "--diff-filter=A", origin.commit, "--")})
            : NULL;
    add_touched(project, untracked, origin.time, paths);
    add_touched(project, added, origin.time, paths);
    return paths;
}
