#include "runner/sandbox/hidden.h"

#include "runner/store/files.h"
#include "runner/tree/reports.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"

#include <errno.h>
#include <unistd.h>

G_GNUC_PRINTF(2, 3) static bool refuse(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(G_FILE_ERROR, EPERM, format, arguments));
    va_end(arguments);
    return false;
}

struct search {
    struct workspace *workspace;
    GPtrArray *paths;
};

static void note_file(void *data, const char *path, const struct stat *status) {
    const struct search *search = data;
    struct workspace *workspace = search->workspace;
    if (S_ISDIR(status->st_mode))
        return;
    char *kept = (char *)arena_string(workspace->arena, path);
    if (g_hash_table_add(workspace->hidden, kept))
        g_ptr_array_add(search->paths, kept);
}

/* Python keeps all of a module in a file beside it. */
static void find_compiled(const struct glob_walk *walk, const char *path) {
    g_autofree char *folder = g_strndup(path, (size_t)(worktree_leaf(path) - path)),
                    *start = g_strdup_printf("%s__pycache__/%.*s", folder,
                                             (int)strlen(worktree_leaf(path)) - 2, worktree_leaf(path));
    g_autoptr(GString) pattern = g_string_new(NULL);
    glob_append_literal(pattern, start);
    glob_walk(walk, g_string_append_c(pattern, '*')->str);
}

static void cover(struct workspace *workspace, const char *path) {
    g_ptr_array_add(workspace->covered, g_strdup(path));
}

static const char *find_unmatched(struct arena *arena, struct globs globs, const GPtrArray *paths) {
    for (int i = 0; i < globs.count && globs_lists(globs, i); i++) {
        struct globs one = globs_select(arena, globs, i);
        guint at = 0;
        while (at < paths->len && !globs_match(one, paths->pdata[at]))
            at++;
        if (at == paths->len)
            return globs_item(globs, i).pattern;
    }
    return NULL;
}

/* They quote what the checks printed. */
static void hide_reports(const struct glob_walk *walk) {
    struct workspace *workspace = ((const struct search *)walk->data)->workspace;
    g_autoptr(GPtrArray) reports = reports_list(workspace->project->store);
    for (guint i = 0; i < reports->len; i++) {
        const char *inside = path_within(workspace->project->root, reports->pdata[i]);
        if (inside)
            note_file(walk->data, inside, &(struct stat){0});
        else
            cover(workspace, reports->pdata[i]);
    }
}

static bool remove_files(struct workspace *workspace, struct globs globs, GError **error) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    struct glob_walk walk = {.root = workspace_root(workspace),
                             .files_below = true,
                             .visit = note_file,
                             .data = &(struct search){workspace, paths}};
    globs_walk(&walk, globs);
    const char *unmatched = find_unmatched(workspace->arena, globs, paths);
    if (unmatched)
        return refuse(error,
                      "no file matches `hidden` (%s)" HINT "correct it; it starts from the node's `dir`",
                      unmatched);
    workspace->hidden_globs = globs;
    hide_reports(&walk);
    for (guint i = 0, count = paths->len; i < count; i++)
        if (g_str_has_suffix(paths->pdata[i], ".py"))
            find_compiled(&walk, paths->pdata[i]);
    for (guint i = 0; i < paths->len; i++) {
        const char *inner =
            workspace->snapshot ? snapshot_part_of(workspace->snapshot, paths->pdata[i])->prefix : "";
        if (*inner)
            return refuse(error,
                          "%s cannot be hidden, as the history of %s has it" HINT
                          "keep it in the project's own repository, or outside the project",
                          (const char *)paths->pdata[i], inner);
        if (!worktree_remove(workspace_root(workspace), paths->pdata[i], error))
            return false;
    }
    worktree_prune(workspace_root(workspace), paths);
    return true;
}

/* Of a file outside the project. */
static void cover_history(struct workspace *workspace, const char *path) {
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        g_autofree char *entry = g_strconcat(above, "/.git", NULL), *target = git_file_target(entry);
        g_autofree char *pointer = g_build_filename(target ?: entry, "commondir", NULL), *common = NULL;
        g_autofree char *data = g_file_get_contents(pointer, &common, NULL, NULL)
                                    ? path_resolve(g_strchomp(common), target ?: entry)
                                    : g_strdup(target ?: entry);
        if (access(data, F_OK) == 0 && g_strcmp0(data, workspace->project->git_common) != 0)
            cover(workspace, data);
    }
}

/* Each has the same files. */
static void cover_other_checkouts(struct workspace *workspace) {
    const char *common = workspace->project->git_common;
    g_autofree char *main = g_path_get_dirname(common), *list = g_build_filename(common, "worktrees", NULL);
    g_autoptr(GDir) others = g_dir_open(list, 0, NULL);
    if (g_str_has_suffix(common, "/.git") && !g_str_equal(main, workspace->project->root))
        cover(workspace, main);
    for (const char *name; others && (name = g_dir_read_name(others));) {
        g_autofree char *pointer = g_build_filename(list, name, "gitdir", NULL), *text = NULL;
        g_autofree char *checkout =
            g_file_get_contents(pointer, &text, NULL, NULL) ? g_path_get_dirname(g_strchomp(text)) : NULL;
        if (checkout && *checkout == '/' && !g_str_equal(checkout, workspace->project->root))
            cover(workspace, checkout);
    }
}

/* The user's repository stays as it is for the audit. The agent's has one commit, of what it sees. */
static bool make_repository(struct workspace *workspace, GError **error) {
    const char *path =
        arena_take(workspace->arena, g_build_filename(workspace->temporary, ".repository", NULL));
    struct git git = workspace_git(workspace, workspace->project->root);
    git.git_dir = path;
    bool is_made =
        git_make_empty(path, error) &&
        git_do(&git,
               (struct git_call){
                   .words = GIT_WORDS("config", "--file",
                                      arena_take(workspace->arena, g_build_filename(path, "config", NULL)),
                                      "core.bare", "false")},
               error) &&
        git_do(&git,
               (struct git_call){
                   .words = GIT_WORDS("-c", "core.looseCompression=0", "add", "--all", "--ignore-errors"),
                   .worst_status = 1},
               error) &&
        git_do(&git,
               (struct git_call){.words = GIT_WORDS("-c", "user.name=fleetrun", "-c", "user.email=", "-c",
                                                    "gc.auto=0", "-c", "core.hooksPath=/dev/null", "commit",
                                                    "--quiet", "--allow-empty", "--no-gpg-sign",
                                                    "--message=Start")},
               error);
    workspace->repository = is_made ? path : NULL;
    return is_made;
}

/* Root owns them, and they hold every file. */
static void cover_disks(struct workspace *workspace) {
    g_autoptr(DIR) devices = files_list(AT_FDCWD, "/dev");
    for (const struct dirent *entry; devices && (entry = files_next(devices));)
        if (entry->d_type == DT_BLK && faccessat(dirfd(devices), entry->d_name, R_OK, 0) == 0)
            g_ptr_array_add(workspace->covered, g_strconcat("/dev/", entry->d_name, NULL));
}

bool hidden_hide(struct workspace *workspace, const struct hiding *hiding, GError **error) {
    const char *lack = workspace->sandbox->no_namespace ?: workspace->sandbox->no_own_processes;
    if (lack)
        return refuse(error,
                      "this machine cannot keep `hidden` files from an agent: %s" HINT
                      "`fleetrun doctor` says what it lacks",
                      lack);
    for (int i = 0; i < hiding->outside.count; i++) {
        if (access(hiding->outside.items[i], F_OK) != 0)
            return refuse(error, "%s, which `hidden` names, does not exist" HINT "correct it",
                          hiding->outside.items[i]);
        cover(workspace, hiding->outside.items[i]);
        cover_history(workspace, hiding->outside.items[i]);
    }
    if (!remove_files(workspace, hiding->globs, error) ||
        (workspace->project->git_dir && !make_repository(workspace, error)))
        return false;
    if (workspace->project->git_dir)
        cover_other_checkouts(workspace);
    if (hiding->cache)
        cover(workspace, hiding->cache);
    cover_disks(workspace);
    return true;
}
