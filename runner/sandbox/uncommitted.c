#include "runner/sandbox/uncommitted.h"

#include "runner/sandbox/backend.h"
#include "runner/sandbox/removals.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/dropped.h"
#include "runner/tree/lines.h"
#include "runner/tree/worktree.h"

#include <string.h>

enum { MAX_RENAMES_TRIED = 100 };

struct judging {
    struct workspace *workspace;
    struct audit *audit;
    bool left_stash;
    bool tracks_anything; /* in a repository that has nothing yet, being untracked sets no file apart */
    int searches;         /* for the other half of a rename */
};

/* One edit of a file that may have work in it. Each content is NULL if there is no such file. */
typedef struct suspect {
    struct edit *edit;
    const struct snapshot_part *part;
    const char *path;                      /* within that */
    const struct dirty_path *dirty;        /* or NULL */
    const struct index_entry *entry, *now; /* in the user's index, and in the workspace's; or NULL */
    bool has_own_index;
    struct file_history history;

    GBytes *committed, *before, *after;
    GBytes *users; /* the file without what this run did to it */
    unsigned users_mode;
    bool is_mixed; /* it was written again after a landing, so `users` has the run's lines too */
} Suspect;

static void suspect_clear(struct suspect *suspect) {
    GBytes *contents[] = {suspect->committed, suspect->before, suspect->after, suspect->users};
    for (size_t i = 0; i < G_N_ELEMENTS(contents); i++)
        g_bytes_unref(contents[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Suspect, suspect_clear)

static bool is_from_layer(const struct workspace *workspace, const char *path) {
    return g_hash_table_contains(workspace->base, path) && !g_hash_table_contains(workspace->carried, path);
}

/* It counts only because the job added it to git, or changed the rules. */
static bool was_ignored(const struct judging *judging, const struct suspect *suspect) {
    const char *path = suspect->edit->path;
    return !suspect->dirty && !suspect->entry && !g_hash_table_contains(judging->workspace->forced, path) &&
           !globs_match(judging->audit->outputs, path);
}

/* To the project, the commits of a repository that it does not track are no safer than its files. So they do
 * not count if a file is deleted, or the repository is. */
static bool lost_repository(const struct judging *judging, const struct suspect *suspect) {
    g_autofree char *entry = g_strconcat(suspect->part->prefix, ".git", NULL);
    return suspect->part->is_untracked &&
           (!suspect->edit->after.mode || removals_history(judging->workspace->removals, entry).was_removed);
}

static bool load(const struct project *project, const struct version *version, GBytes **content,
                 GError **error) {
    return !version->mode || (*content = blob_load(project->blobs, &version->digest, error));
}

static bool load_users(const struct workspace *workspace, struct suspect *suspect, GError **error) {
    const struct edit *edit = suspect->edit, *landed = g_hash_table_lookup(workspace->landed, edit->path);
    struct version version = edit->before;
    if (!g_hash_table_contains(workspace->base, edit->path))
        suspect->users = suspect->before ? g_bytes_ref(suspect->before) : NULL;
    else if (!worktree_read(workspace->project->tree, edit->path, &version, &suspect->users, error))
        return false;
    suspect->is_mixed = landed && !version_equal(&landed->after, &version);
    suspect->users_mode = landed && !suspect->is_mixed ? landed->before.mode : version.mode;
    if (!landed || suspect->is_mixed)
        return true;
    g_clear_pointer(&suspect->users, g_bytes_unref);
    return load(workspace->project, &landed->before, &suspect->users, error);
}

static bool load_contents(const struct judging *judging, struct suspect *suspect, GError **error) {
    const struct project *project = judging->workspace->project;
    const char *id = suspect->dirty ? suspect->dirty->committed : suspect->entry ? suspect->entry->id : NULL;
    return load(project, &suspect->edit->before, &suspect->before, error) &&
           load(project, &suspect->edit->after, &suspect->after, error) &&
           load_users(judging->workspace, suspect, error) &&
           (!id || lost_repository(judging, suspect) ||
            (suspect->committed = repository_content(suspect->part->repository, id, suspect->path, error)));
}

/* Whether `content` has most of what `edited` adds to `first`. An empty file is in no other. */
static bool holds(GBytes *content, GBytes *first, GBytes *edited) {
    return content && files_subject(edited).size && !lines_undo_edit(first, edited, content);
}

/* The next file that the change adds, or else deletes, from *at on. Of many, only those with the name of
 * `path` are tried. */
static GBytes *next_half(const struct judging *judging, const char *path, bool added, size_t *at,
                         size_t *tried) {
    while (*at < judging->audit->edits.count) {
        const struct edit *other = &judging->audit->edits.items[(*at)++];
        if ((added ? other->before.mode : other->after.mode) || other->traits & EDIT_IGNORED ||
            ((*tried)++ >= MAX_RENAMES_TRIED &&
             !g_str_equal(worktree_leaf(other->path), worktree_leaf(path))))
            continue;
        GBytes *content = blob_load(judging->workspace->project->blobs,
                                    added ? &other->after.digest : &other->before.digest, NULL);
        if (content)
            return content;
    }
    return NULL;
}

enum move { NOT_MOVED, MOVED_AND_REWRITTEN, MOVED };

/* For a deleted file. One that git had not restored first is judged as a whole, since a rename may correct
 * the very lines that were uncommitted. */
static enum move find_move(struct judging *judging, const struct suspect *suspect, GBytes *work) {
    enum move move = NOT_MOVED;
    size_t at = judging->searches++ < MAX_RENAMES_TRIED ? 0 : SIZE_MAX, tried = 0;
    for (GBytes *each; move != MOVED && (each = next_half(judging, suspect->edit->path, true, &at, &tried));
         g_bytes_unref(each)) {
        if (holds(each, suspect->committed, work))
            move = MOVED;
        else if (!suspect->history.was_remade && !lines_are_same(each, suspect->committed) &&
                 holds(each, NULL, suspect->before))
            move = MOVED_AND_REWRITTEN;
    }
    return move;
}

/* An editor renames a file of its own over the old one. This one came from elsewhere in the project. */
static bool was_moved_over(const struct judging *judging, const struct suspect *suspect) {
    bool found = false;
    size_t at = suspect->history.was_moved_over ? 0 : SIZE_MAX, tried = 0;
    for (GBytes *each; !found && (each = next_half(judging, suspect->edit->path, false, &at, &tried));
         g_bytes_unref(each))
        found = lines_are_same(each, suspect->after) || holds(suspect->after, NULL, each);
    return found;
}

/* Another node's change may be undone on purpose, but never by being left in a stash. */
static bool is_left_in_stash(const struct judging *judging, const struct suspect *suspect) {
    const struct edit *edit = suspect->edit;
    if (!judging->left_stash ||
        !(is_from_layer(judging->workspace, edit->path) || (suspect->dirty && suspect->dirty->tracked)))
        return false;
    if (!suspect->before)
        return suspect->committed && (lines_are_same(suspect->after, suspect->committed) ||
                                      holds(suspect->after, NULL, suspect->committed));
    unsigned mode = suspect->dirty   ? suspect->dirty->committed_mode
                    : suspect->entry ? suspect->entry->mode
                                     : 0;
    bool undoes_mode = mode && S_ISREG(edit->after.mode) && (edit->before.mode ^ mode) & S_IXUSR &&
                       !((edit->after.mode ^ mode) & S_IXUSR);
    return undoes_mode || lines_undo_edit(suspect->committed, suspect->before, suspect->after);
}

/* Nor by having git restore the file, as an agent does to take back its own edits. */
static bool wipes_earlier_change(const struct judging *judging, const struct suspect *suspect) {
    const char *path = suspect->edit->path;
    return (is_from_layer(judging->workspace, path) ||
            g_hash_table_contains(judging->workspace->landed, path)) &&
           suspect->history.was_restored && suspect->history.was_remade && suspect->committed &&
           suspect->after && !lines_are_same(suspect->committed, suspect->before) &&
           lines_undo_edit(suspect->committed, suspect->before, suspect->after) &&
           workspace_has_written(judging->workspace, suspect->part->repository->git.git_dir, "index");
}

/* For a tracked file that was remade. While the workspace's index has what the user staged, that is what git
 * restores, so only the rest is at stake. */
static bool judge_restored(const struct judging *judging, const struct suspect *suspect, bool is_undone,
                           bool *discards, GError **error) {
    const struct repository *repository = suspect->part->repository;
    *discards = is_undone && lines_are_same(suspect->committed, suspect->after);
    if (*discards || !workspace_has_written(judging->workspace, repository->git.git_dir, "index"))
        return true;
    *discards = is_undone;
    if (!suspect->entry || !suspect->now || !g_str_equal(suspect->entry->id, suspect->now->id) ||
        !g_strcmp0(suspect->entry->id, suspect->dirty->committed) || suspect->dirty->unmerged)
        return true;
    g_autoptr(GBytes) staged = repository_content(repository, suspect->entry->id, suspect->path, error);
    *discards = suspect->dirty->in_tree && lines_undo_edit(staged, suspect->users, suspect->after);
    return staged;
}

/* Whether the user's own version is thrown away. */
static bool judge_users(const struct judging *judging, const struct suspect *suspect, bool *discards,
                        GError **error) {
    const struct edit *edit = suspect->edit;
    struct file_history history = suspect->history;
    bool has_lines = suspect->committed || g_bytes_get_size(suspect->users);
    bool is_undone = has_lines && lines_undo_edit(suspect->committed, suspect->users, suspect->after);
    bool is_deleted = !suspect->after && S_ISREG(edit->before.mode) && !suspect->is_mixed;
    /* A file that git was told to leave alone, or that it ignores, is the user's own however clean it seems.
     */
    bool is_exposed = suspect->entry && suspect->entry->unwatched && suspect->has_own_index &&
                      !(suspect->now && suspect->now->unwatched);
    if (is_exposed || was_ignored(judging, suspect)) {
        *discards = is_undone;
    } else if (lost_repository(judging, suspect) || (suspect->dirty && !suspect->dirty->tracked)) {
        bool is_replaced = suspect->after && !suspect->is_mixed && history.was_removed &&
                           (judging->left_stash || !history.was_unstashed);
        *discards = is_undone && judging->tracks_anything && S_ISREG(edit->before.mode) &&
                    (is_deleted || is_replaced || (suspect->after && lost_repository(judging, suspect)) ||
                     was_moved_over(judging, suspect));
    } else if (suspect->dirty) {
        *discards = is_undone && (is_deleted || was_moved_over(judging, suspect));
        return *discards || !history.was_restored ||
               judge_restored(judging, suspect, is_undone, discards, error);
    }
    return true;
}

static bool has_conflict_markers(GBytes *content) {
    return regex_search(regex_constant("^<{7} "), files_subject(content), NULL) == REGEX_MATCH;
}

/* If an earlier change of the run took the lines, that one has the copy. */
static bool keep_if_lost(const struct judging *judging, const struct suspect *suspect, GError **error) {
    if (!S_ISREG(suspect->users_mode) ||
        !lines_lose_added(suspect->committed, suspect->users, suspect->after) ||
        lines_lose_added(suspect->committed, suspect->users, suspect->before))
        return true;
    suspect->edit->traits |= EDIT_REPLACES_WORK;
    judging->audit->saved_dropped = true;
    return dropped_save_one(judging->workspace->project, judging->audit->dropped_folder, suspect->edit->path,
                            suspect->users_mode, suspect->users, error);
}

static bool judge(struct judging *judging, struct suspect *suspect, GError **error) {
    if (!load_contents(judging, suspect, error))
        return false;
    if (suspect->dirty && suspect->dirty->unmerged && has_conflict_markers(suspect->before))
        return true;
    bool is_stashed = is_left_in_stash(judging, suspect),
         discards = is_stashed || wipes_earlier_change(judging, suspect);
    if (!discards && suspect->before && suspect->users && !judge_users(judging, suspect, &discards, error))
        return false;
    enum move move = discards && !suspect->after
                         ? find_move(judging, suspect, is_stashed ? suspect->before : suspect->users)
                         : NOT_MOVED;
    if (discards)
        suspect->edit->traits |= move ? EDIT_MOVED : EDIT_DISCARDS_WORK;
    return move == MOVED || keep_if_lost(judging, suspect, error);
}

static bool examine(struct judging *judging, struct edit *edit, GError **error) {
    struct workspace *workspace = judging->workspace;
    const struct snapshot_part *part = snapshot_part_of(workspace->snapshot, edit->path);
    g_auto(Suspect) suspect = {.edit = edit, .part = part, .path = edit->path + strlen(part->prefix)};
    GHashTable *index = repository_index(part->repository, error), *own = workspace_index(workspace, part);
    if (!index)
        return false;
    suspect.dirty = g_hash_table_lookup(part->repository->dirty, suspect.path);
    suspect.entry = g_hash_table_lookup(index, suspect.path);
    suspect.now = own ? g_hash_table_lookup(own, suspect.path) : NULL;
    suspect.has_own_index = own;
    suspect.history = removals_history(workspace->removals, edit->path);
    judging->tracks_anything |=
        !part->is_untracked && (g_hash_table_size(index) || part->repository->has_commits);
    bool may_have_work =
        suspect.dirty || (suspect.entry && suspect.entry->unwatched) || was_ignored(judging, &suspect) ||
        lost_repository(judging, &suspect) ||
        ((judging->left_stash || suspect.history.was_remade) && is_from_layer(workspace, edit->path));
    return !may_have_work || (suspect.entry && suspect.entry->mode == MODE_GITLINK) ||
           judge(judging, &suspect, error);
}

static char *top_of_stash(const struct git *git) {
    return git_line(
        git, (struct git_call){GIT_WORDS("rev-parse", "-q", "--verify", "refs/stash"), NULL, 1, NULL}, NULL);
}

/* A pop writes the stash too, if the user has one of their own below. */
static bool has_left_stash(const struct workspace *workspace) {
    const struct project *project = workspace->project;
    if (!workspace_has_written(workspace, project->git_common, "refs/stash"))
        return false;
    struct git own = workspace_git(workspace, project->root);
    g_autofree char *before = top_of_stash(&snapshot_part_of(workspace->snapshot, "")->repository->git),
                    *now = top_of_stash(&own);
    return !now || g_strcmp0(before, now) != 0;
}

bool uncommitted_judge(struct workspace *workspace, struct audit *audit, GError **error) {
    if (!workspace->project->git_dir)
        return true;
    struct repository *top = snapshot_part_of(workspace->snapshot, "")->repository;
    struct judging judging = {workspace, audit, .left_stash = has_left_stash(workspace)};
    for (struct edit *edit = audit->edits.items; edit < audit->edits.items + audit->edits.count; edit++) {
        if (edit->traits & (EDIT_IGNORED | EDIT_STALE | EDIT_ADDS_SECRET) ||
            !(edit->before.mode || judging.left_stash))
            continue;
        GHashTable *index = repository_index(top, error);
        judging.tracks_anything = index && (g_hash_table_size(index) || top->has_commits);
        if (!index || !examine(&judging, edit, error))
            return false;
    }
    return true;
}
