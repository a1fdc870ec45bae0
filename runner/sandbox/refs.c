#include "runner/sandbox/refs.h"

#include "runner/sandbox/backend.h"

static const struct git *users_git(const struct workspace *workspace) {
    return &snapshot_part_of(workspace->snapshot, "")->repository->git;
}

static bool has_written(const struct workspace *workspace, const char *name) {
    return workspace->project->git_dir &&
           workspace_has_written(workspace, workspace->project->git_common, name);
}

static char **list_refs(const struct git *git) {
    g_autofree char *listing =
        git_line(git,
                 (struct git_call){
                     .words = GIT_WORDS("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags")},
                 NULL);
    g_autofree char *text = g_utf8_make_valid(listing ?: "", -1);
    return g_strsplit(text, "\n", -1);
}

char *refs_find_private(const struct workspace *workspace) {
    if (!has_written(workspace, "refs/heads") && !has_written(workspace, "refs/tags"))
        return NULL;
    struct git own = workspace_git(workspace, workspace->project->root);
    g_auto(GStrv) inside = list_refs(&own), outside = list_refs(users_git(workspace));
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **name = outside; *name; name++)
        g_hash_table_add(known, *name);
    for (char **name = inside; *name; name++)
        if (**name && !g_hash_table_contains(known, *name))
            return g_strdup(*name);
    return NULL;
}

GBytes *refs_show_stranded(const struct workspace *workspace) {
    if (!has_written(workspace, "refs/heads") && !has_written(workspace, "refs/stash"))
        return NULL;
    struct git own = workspace_git(workspace, workspace->project->root);
    g_autoptr(GBytes) known = git_read(users_git(workspace), NULL, "for-each-ref", "--format=^%(objectname)");
    struct git_call call = {.words = GIT_WORDS("log", "--patch", "--binary", "--no-ext-diff", "--no-textconv",
                                               "--no-color", "--no-show-signature",
                                               "--diff-merges=first-parent", "--ignore-missing", "--stdin",
                                               "--branches", "refs/stash", "^HEAD", "--"),
                            .input = known};
    g_autoptr(GBytes) log = known ? git_call(&own, call, NULL) : NULL;
    return log && g_bytes_get_size(log) ? g_steal_pointer(&log) : NULL;
}
