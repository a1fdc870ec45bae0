#include "runner/tree/ignore.h"

#include "runner/store/files.h"
#include "runner/store/store.h"
#include "runner/tree/worktree.h"
#include "spec/text/failure.h"

#include <string.h>

/* By-products that are no one's edit, whether or not the project says so. */
#define ALWAYS_IGNORED "__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n"
#define IGNORED_WITHOUT_GIT ALWAYS_IGNORED STORE_FOLDER "/\nnode_modules/\n.venv/\n.cache/\n*.o\n"

bool ignore_git_of(const struct project *project, const char *scratch, struct arena *arena, struct git *git,
                   GError **error) {
    *git = (struct git){.dir = project->root, .git_dir = project->git_dir};
    if (project->git_dir)
        return true;
    git->git_dir = arena_take(arena, g_build_filename(scratch, "git", NULL));
    g_autofree char *exclude = g_build_filename(git->git_dir, "info", "exclude", NULL);
    return git_make_empty(git->git_dir, error) &&
           files_write(exclude, IGNORED_WITHOUT_GIT, strlen(IGNORED_WITHOUT_GIT), error);
}

static bool copy_ignore_file(int root, const char *folder, const char *start, const char *rules,
                             GError **error) {
    g_autofree char *name = g_build_filename(folder, ".gitignore", NULL),
                    *path = g_build_filename(rules, name, NULL);
    g_autoptr(GBytes) content = NULL;
    g_autoptr(GString) text = g_string_new(start);
    struct version version;
    if (!worktree_read(root, name, &version, &content, error))
        return false;
    struct subject own = files_subject(S_ISREG(version.mode) ? content : NULL);
    size_t mark = own.size >= 3 && memcmp(own.bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    g_string_append_len(text, own.bytes + mark, (gssize)(own.size - mark));
    return !text->len || files_write(path, text->str, text->len, error);
}

/* git is shown a tree that holds the ignore files and nothing else, so that it need not enter a workspace. */
static bool gather_rules(int root, const GPtrArray *paths, const char *rules, GError **error) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool ok = files_remove(rules, error) && copy_ignore_file(root, "", ALWAYS_IGNORED, rules, error);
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

GHashTable *ignore_find(const struct project *project, int root, const GPtrArray *paths, const char *scratch,
                        GError **error) {
    g_autoptr(GHashTable) ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; project->once_ignored && i < paths->len; i++)
        if (g_hash_table_contains(project->once_ignored, paths->pdata[i]))
            g_hash_table_add(ignored, g_strdup(paths->pdata[i]));
    if (project->once_ignored || !paths->len)
        return g_steal_pointer(&ignored);
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *rules = g_build_filename(scratch, "rules", NULL);
    struct git git;
    if (!ignore_git_of(project, scratch, arena, &git, error) || !gather_rules(root, paths, rules, error))
        return NULL;
    git.dir = rules;
    g_autoptr(GBytes) list = git_join_paths(paths, "./"); /* so that a leading colon is no pathspec magic */
    g_autoptr(GBytes) found = git_call(
        &git, (struct git_call){GIT_WORDS("check-ignore", "--no-index", "--stdin", "-z"), list, 1, NULL},
        error);
    size_t at = 0;
    for (const char *path; (path = git_next_record(found, &at));)
        g_hash_table_add(ignored, g_strdup(path + strlen("./")));
    return found ? g_steal_pointer(&ignored) : NULL;
}

GHashTable *ignore_find_in_tree(const struct project *project, const GPtrArray *paths, GError **error) {
    g_autofree char *scratch = g_build_filename(project->temporary, "fleetrun.XXXXXX", NULL);
    if (!g_mkdtemp(scratch)) {
        fail_errno(error, "cannot create %s", scratch);
        return NULL;
    }
    GHashTable *ignored = ignore_find(project, project->tree, paths, scratch, error);
    files_remove(scratch, NULL);
    return ignored;
}
