#include "runner/tree/project.h"

#include "runner/store/files.h"
#include "runner/tree/merges.h"
#include "runner/tree/scratch.h"
#include "spec/event/change.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

#include <string.h>

static char *follow_pointer(const char *path, const char *prefix) {
    g_autofree char *text = NULL, *folder = g_path_get_dirname(path);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &text, NULL, NULL) ||
        !g_str_has_prefix(text, prefix))
        return NULL;
    return path_resolve(g_strchomp(text) + strlen(prefix), folder);
}

char *git_file_target(const char *path) {
    return follow_pointer(path, "gitdir: ");
}

static void find_git(struct project *project) {
    g_autofree char *entry = g_build_filename(project->root, ".git", NULL);
    g_autofree char *dir = git_file_target(entry) ?: path_resolve(entry, "/");
    g_autofree char *head = g_build_filename(dir, "HEAD", NULL),
                    *index = g_build_filename(dir, "index", NULL),
                    *pointer = g_build_filename(dir, "commondir", NULL);
    /* With an index and no HEAD it is a damaged repository, which must not pass for a plain folder. */
    if (!g_file_test(head, G_FILE_TEST_EXISTS) && !g_file_test(index, G_FILE_TEST_EXISTS))
        return;
    project->git_common = arena_take(project->arena, follow_pointer(pointer, "") ?: g_strdup(dir));
    project->git_dir = arena_string(project->arena, dir);
}

static GHashTable *find_once_ignored(const GPtrArray *changes) {
    GHashTable *paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < changes->len; i++) {
        struct edits edits = ((const struct change *)changes->pdata[i])->edits;
        for (size_t j = 0; j < edits.count; j++)
            if (edits.items[j].traits & EDIT_IGNORED)
                g_hash_table_add(paths, (void *)edits.items[j].path);
    }
    return paths;
}

struct project *project_new(const struct project_request *request, GError **error) {
    struct arena *arena = arena_new();
    g_autoptr(Project) project = ARENA_NEW(arena, struct project, 1);
    project->arena = arena;
    project->root = arena_string(arena, request->root);
    project->store = arena_take(arena, path_resolve(request->store, "/"));
    project->blobs = arena_take(arena, g_strdup(request->blobs));
    project->mask = request->mask;
    project->index = file_index_new();
    project->merges = merges_new();
    project->tree = files_open_folder(AT_FDCWD, project->root);
    if (project->tree < 0) {
        fail_errno(error, "cannot open the project, %s", project->root);
        return NULL;
    }
    find_git(project);
    project->temporary = scratch_find_temporary(project->root);
    project->scratch_base = arena_take(arena, scratch_find_base(project->root, true));
    if (!project->scratch_base || !project->temporary) {
        fail(error,
             "there is no writable folder outside %s to keep workspaces in" HINT
             "set XDG_STATE_HOME and TMPDIR",
             project->root);
        return NULL;
    }
    project->scratch = arena_take(arena, scratch_of(project->scratch_base, project->root));
    project->remover = scratch_remover_new();
    g_autofree char *git = g_find_program_in_path("git");
    project->no_git = git ? NULL : "git is not on PATH";
    project->once_ignored =
        project->no_git && request->replayed ? find_once_ignored(request->replayed) : NULL;
    return g_steal_pointer(&project);
}

void project_collect(const char *root) {
    g_autofree char *real = path_resolve(root, "/"), *base = scratch_find_base(real, false);
    if (base)
        scratch_sweep(base, real, false);
}

void project_free(struct project *project) {
    if (project->scratch) {
        g_thread_pool_free(project->remover, false, true);
        scratch_sweep(project->scratch_base, project->root, true);
    }
    descriptor_close(&project->tree);
    g_clear_pointer(&project->once_ignored, g_hash_table_unref);
    merges_free(project->merges);
    file_index_free(project->index);
    arena_free(project->arena);
}
