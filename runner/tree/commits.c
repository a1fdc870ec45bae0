#include "runner/tree/commits.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/repository.h"
#include "runner/tree/scratch.h"
#include "runner/tree/worktree.h"

/* For an index of our own, which must be whole and must take files as they are. */
#define PLAIN_INDEX                                                                                          \
    "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fileMode=true", "-c",      \
        "core.symlinks=true", "-c", "core.safecrlf=false"

char *commits_find(const char *root, const char *name) {
    g_autofree char *revision = g_strconcat(name, "^{commit}", NULL),
                    *entry = g_build_filename(root, ".git", NULL);
    return g_file_test(entry, G_FILE_TEST_EXISTS)
               ? git_line(&(struct git){.dir = root, .git_dir = ".git"},
                          (struct git_call){.words = GIT_WORDS("rev-parse", "--verify", "--quiet",
                                                               "--end-of-options", revision)},
                          NULL)
               : NULL;
}

/* An empty work tree of the project's repository, with an index of its own. */
typedef struct bench {
    struct git git;
    int slot, root;
    char *folder, *tree, *index;
} Bench;

static void bench_clear(struct bench *bench) {
    descriptor_close(&bench->root);
    if (bench->folder)
        files_remove(bench->folder, NULL);
    descriptor_close(&bench->slot);
    g_free(bench->folder);
    g_free(bench->tree);
    g_free(bench->index);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bench, bench_clear)

static bool bench_open(struct bench *bench, const struct project *project, const char *commit,
                       GError **error) {
    g_autofree char *slot_path = NULL;
    bench->slot = slot_claim(project->scratch, project->root, "commit", &slot_path, error);
    if (bench->slot < 0)
        return false;
    bench->folder = g_build_filename(slot_path, "work", NULL);
    bench->tree = g_build_filename(bench->folder, "tree", NULL);
    bench->index = g_build_filename(bench->folder, "index", NULL);
    bench->git = (struct git){.dir = bench->tree, .git_dir = project->git_dir, .own_index = bench->index};
    if (!files_remove(bench->folder, error))
        return false;
    g_mkdir_with_parents(bench->tree, 0700);
    bench->root = files_open_folder(AT_FDCWD, bench->tree);
    return (bench->root >= 0 || fail_errno(error, "cannot make %s", bench->tree)) &&
           git_do(&bench->git, (struct git_call){.words = GIT_WORDS(PLAIN_INDEX, "read-tree", commit)},
                  error);
}

struct differences {
    struct arena *arena;
    GHashTable *paths; /* → whether the commit has the file */
};

static void note_untracked(void *data, const char *path) {
    const struct differences *differences = data;
    if (!g_hash_table_contains(differences->paths, path) && !worktree_is_private(path))
        g_hash_table_insert(differences->paths, (void *)arena_string(differences->arena, path), NULL);
}

static bool find_differences(const struct project *project, const char *commit,
                             struct differences *differences, GError **error) {
    struct repository repository = {.arena = differences->arena,
                                    .git = {.dir = project->root, .git_dir = project->git_dir}};
    g_autoptr(GBytes) since = git_read(&repository.git, error, "diff-tree", "-r", "-z",
                                       "--ignore-submodules=all", commit, "HEAD", "--");
    GHashTable *dirty = since ? repository_status(&repository, NULL, error) : NULL;
    if (!dirty)
        return false;
    size_t at = 0;
    for (const char *record; (record = git_next_record(since, &at));)
        g_hash_table_insert(differences->paths,
                            (void *)arena_string(differences->arena, git_next_record(since, &at)),
                            GINT_TO_POINTER(!g_str_has_prefix(record, ":000000")));
    GHashTableIter each;
    g_hash_table_iter_init(&each, dirty);
    for (void *path, *value; g_hash_table_iter_next(&each, &path, &value);) {
        g_autofree char *inner = g_str_has_suffix(path, "/") ? g_strndup(path, strlen(path) - 1) : NULL;
        if (inner && !worktree_list(project->tree, inner, note_untracked, differences, error))
            return false;
        if (((const struct dirty_path *)value)->committed && !g_hash_table_contains(differences->paths, path))
            g_hash_table_insert(differences->paths, path, GINT_TO_POINTER(true));
        else if (!inner)
            note_untracked(differences, path);
    }
    return true;
}

bool commits_undo_uncommitted(const struct project *project, const char *commit, struct arena *arena,
                              struct edits *edits, GError **error) {
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) committed = g_ptr_array_new();
    if (!find_differences(project, commit, &(struct differences){arena, paths}, error))
        return false;
    *edits = (struct edits){ARENA_NEW(arena, struct edit, g_hash_table_size(paths)), 0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, paths);
    for (void *path, *is_committed; g_hash_table_iter_next(&each, &path, &is_committed);) {
        edits->items[edits->count++].path = path;
        if (is_committed)
            g_ptr_array_add(committed, path);
    }
    edits_sort(*edits);
    if (!committed->len)
        return true;
    g_auto(Bench) bench = {.slot = -1, .root = -1};
    g_autoptr(GBytes) list = git_join_paths(committed, "");
    if (!bench_open(&bench, project, commit, error) ||
        !git_do(&bench.git,
                (struct git_call){.words = GIT_WORDS(PLAIN_INDEX, "checkout-index", "-z", "--stdin"),
                                  .input = list},
                error))
        return false;
    for (struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        g_autoptr(GBytes) content = NULL;
        if (!worktree_read(bench.root, edit->path, &edit->after, &content, error) ||
            (content && !blob_store(project, &edit->after.digest, content, error)))
            return false;
    }
    return true;
}

static bool stage_pointer(const struct bench *bench, const struct project *project, const struct edit *edit,
                          GError **error) {
    g_autoptr(GBytes) id = blob_load(project->blobs, &edit->after.digest, error);
    g_autofree char *entry = g_strdup_printf("%o,%.*s,%s", MODE_GITLINK, (int)files_subject(id).size,
                                             files_subject(id).bytes, edit->path);
    return id && git_do(&bench->git,
                        (struct git_call){
                            .words = GIT_WORDS(PLAIN_INDEX, "update-index", "--add", "--cacheinfo", entry)},
                        error);
}

static bool update_index(const struct bench *bench, const char *option, const GPtrArray *paths,
                         GError **error) {
    g_autoptr(GBytes) list = git_join_paths(paths, "");
    return !paths->len ||
           git_do(&bench->git,
                  (struct git_call){.words = GIT_WORDS(PLAIN_INDEX, "update-index", option, "-z", "--stdin"),
                                    .input = list},
                  error);
}

/* git reads the files from a work tree, and so puts them through the commit's own filters. */
static bool stage(const struct bench *bench, const struct project *project, struct edits edits,
                  GError **error) {
    g_autoptr(GPtrArray) removed = g_ptr_array_new(), written = g_ptr_array_new();
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct edit));
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        if (edit->traits & EDIT_IGNORED || edits_have_gitlink_above(edits, edit->path))
            continue;
        if (!edit->after.mode || edit_is_gitlink(edit))
            g_ptr_array_add(removed, (void *)edit->path);
        if (edit->after.mode && edit->after.mode != MODE_GITLINK) {
            g_ptr_array_add(written, (void *)edit->path);
            g_array_append_val(files, *edit);
        }
    }
    bool ok = update_index(bench, "--force-remove", removed, error) &&
              worktree_apply(bench->root, (struct edits){(struct edit *)files->data, files->len},
                             project->blobs, error) &&
              update_index(bench, "--add", written, error);
    for (const struct edit *edit = edits.items; ok && edit < edits.items + edits.count; edit++)
        ok = edit->after.mode != MODE_GITLINK || stage_pointer(bench, project, edit, error);
    return ok;
}

/* A machine in CI often has no identity, which is no reason to lose a branch. */
static char *commit_tree(const struct git *git, const char *tree, const struct commit_request *request,
                         bool as_ourselves, GError **error) {
    static const char *const identity[] = {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME",
                                           "GIT_COMMITTER_EMAIL"};
    g_autofree char *date = g_strdup_printf("@%ld +0000", request->time / G_USEC_PER_SEC);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new(), variables = g_strv_builder_new();
    g_strv_builder_add_many(words, "-c", "user.useConfigOnly=true", "commit-tree", tree, NULL);
    for (guint i = 0; i < request->parents->len; i++)
        g_strv_builder_add_many(words, "-p", request->parents->pdata[i], NULL);
    g_strv_builder_add_many(variables, "GIT_AUTHOR_DATE", date, "GIT_COMMITTER_DATE", date, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(identity); i++) {
        const char *value = g_getenv(identity[i])
                                ?: !as_ourselves ? NULL
                               : i % 2           ? "fleetrun@localhost"
                                                 : "fleetrun";
        if (value)
            g_strv_builder_add_many(variables, identity[i], value, NULL);
    }
    g_auto(GStrv) all_words = g_strv_builder_end(words), all_variables = g_strv_builder_end(variables);
    g_autoptr(GBytes) message = g_bytes_new(request->message, strlen(request->message));
    return git_line(
        git,
        (struct git_call){(const char *const *)all_words, message, 0, (const char *const *)all_variables},
        error);
}

char *commits_make(const struct project *project, struct commit_request request, GError **error) {
    g_auto(Bench) bench = {.slot = -1, .root = -1};
    g_autofree char *tree =
        bench_open(&bench, project, request.base, error) && stage(&bench, project, request.edits, error)
            ? git_line(&bench.git, (struct git_call){.words = GIT_WORDS(PLAIN_INDEX, "write-tree")}, error)
            : NULL;
    return tree ? commit_tree(&bench.git, tree, &request, false, NULL)
                      ?: commit_tree(&bench.git, tree, &request, true, error)
                : NULL;
}

bool commits_set_branch(const struct project *project, const char *branch, const char *commit,
                        const char *replaced, GError **error) {
    struct git git = {.dir = project->root, .git_dir = project->git_dir};
    g_autofree char *ref = g_strconcat("refs/heads/", branch, NULL);
    g_autofree char *found = git_line(
        &git,
        (struct git_call){.words = GIT_WORDS("for-each-ref", "--count=1",
                                             "--format=%(refname) %(objectname) %(worktreepath)", ref)},
        error);
    if (!found)
        return false;
    g_auto(GStrv) fields = g_strsplit(found, " ", 3);
    const char *now = fields[0] && g_str_equal(fields[0], ref) ? fields[1] : NULL;
    if (!g_strcmp0(now, commit))
        return true;
    if (now && g_strcmp0(now, replaced) != 0)
        return fail(error,
                    replaced ? "the branch %s has moved since this run made it"
                             : "there is a branch %s already, which this run did not make",
                    branch);
    if (now && fields[2])
        return fail(error, "the branch %s is checked out in %s", branch, fields[2]);
    return git_do(&git,
                  (struct git_call){.words = GIT_WORDS("update-ref", "--no-deref", "-m", "fleetrun", ref,
                                                       commit, now ?: "")},
                  error);
}
