#include "runner/tree/submodule.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/worktree.h"

#include <string.h>
#include <unistd.h>

#define RUN(git, ...) git_do(git, (struct git_call){.words = GIT_WORDS(__VA_ARGS__)}, error)

char *submodule_pack_path(const char *blobs, const struct version *pointer) {
    return g_strconcat(blobs, "/", pointer->digest.hex, ".pack", NULL);
}

char *submodule_commit(const char *blobs, const struct version *version, GError **error) {
    if (version->mode != MODE_GITLINK)
        return g_strdup("");
    g_autoptr(GBytes) id = blob_load(blobs, &version->digest, error);
    return id ? g_strndup(files_subject(id).bytes, files_subject(id).size) : NULL;
}

/* Whether the user has a commit of their own checked out, which moving HEAD would leave behind. */
static bool has_own_commit(const struct git *git, const char *path, const char *before, const char *after) {
    g_autofree char *dir = g_build_filename(git->dir, path, NULL),
                    *entry = g_build_filename(dir, ".git", NULL);
    if (access(entry, F_OK) != 0)
        return false;
    g_autofree char *own =
        git_line(&(struct git){.dir = dir, .git_dir = ".git"},
                 (struct git_call){.words = GIT_WORDS("rev-list", "-1", "--ignore-missing", "HEAD", "--not",
                                                      "--remotes", "--tags", *before ? before : after,
                                                      *after ? after : before)},
                 NULL);
    return !own || *own;
}

bool submodule_fits(const struct git *git, const struct edit *edit, const char *blobs) {
    g_autofree char *before = submodule_commit(blobs, &edit->before, NULL),
                    *after = submodule_commit(blobs, &edit->after, NULL);
    g_autofree char *name = g_strconcat(":0:", edit->path, NULL);
    g_autofree char *now = git_line(
        git, (struct git_call){.words = GIT_WORDS("rev-parse", "-q", "--verify", name), .worst_status = 1},
        NULL);
    return now && before && after && (g_str_equal(now, before) || g_str_equal(now, after)) &&
           !has_own_commit(git, edit->path, before, after);
}

static bool move_head(const struct git *own, bool exists, const char *commit, GBytes *pack, GError **error) {
    return (exists || RUN(own, "init", "-q")) &&
           (!pack ||
            git_do(own, (struct git_call){.words = GIT_WORDS("index-pack", "--stdin"), .input = pack},
                   error)) &&
           (exists ? RUN(own, "read-tree", "-i", "-m", "HEAD", commit) : RUN(own, "read-tree", commit)) &&
           RUN(own, "update-ref", "--no-deref", "-m", "fleetrun", "HEAD", commit);
}

/* As after `git rm`, its history stays in the project's own git data. */
static bool remove_pointer(const struct git *git, int root, const char *path, const char *entry,
                           GError **error) {
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    g_ptr_array_add(removed, (void *)entry);
    if (!RUN(git, "update-index", "--force-remove", "--", path) || !worktree_remove(root, entry, error))
        return false;
    worktree_prune(root, removed);
    return true;
}

static bool apply(const struct git *git, int root, const struct edit *edit, const char *blobs,
                  GError **error) {
    g_autofree char *commit = submodule_commit(blobs, &edit->after, error),
                    *entry = g_build_filename(edit->path, ".git", NULL),
                    *dir = g_build_filename(git->dir, edit->path, NULL);
    if (!commit || !*commit)
        return commit && remove_pointer(git, root, edit->path, entry, error);
    g_auto(Descriptor) folder = worktree_open_parent(root, entry, true);
    if (folder < 0)
        return fail_errno(error, "cannot write %s", edit->path);
    bool exists = worktree_stat(root, entry, &(struct stat){0});
    /* An edit that is being undone has the pack on its other side. */
    g_autofree char *new_pack = submodule_pack_path(blobs, &edit->after),
                    *old_pack = submodule_pack_path(blobs, &edit->before);
    g_autoptr(GBytes) pack = files_map(new_pack);
    struct git own = {.dir = dir, .git_dir = ".git", .enter = git->enter, .workspace = git->workspace};
    bool moves = exists ? pack || access(old_pack, F_OK) == 0 : pack && !edit->before.mode;
    return (!moves || move_head(&own, exists, commit, pack, error)) &&
           RUN(git, "update-index", "--add", "--replace", "--cacheinfo", "160000", commit, edit->path) &&
           (!moves || exists ||
            (RUN(git, "--literal-pathspecs", "submodule", "-q", "init", "--", edit->path) &&
             RUN(git, "--literal-pathspecs", "submodule", "-q", "sync", "--", edit->path)));
}

bool submodules_apply(const struct git *git, int root, struct edits edits, const char *blobs,
                      GError **error) {
    for (size_t i = 0; i < edits.count; i++)
        if (edit_is_gitlink(&edits.items[i]) && !apply(git, root, &edits.items[i], blobs, error))
            return false;
    return true;
}
