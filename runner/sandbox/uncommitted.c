#include "runner/sandbox/uncommitted.h"

#include "runner/sandbox/backend.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/lines.h"
#include "runner/tree/worktree.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

/* With nothing between them, the kernel would report two removals of one file as one. */
#define REMOVALS (IN_DELETE | IN_CREATE)

enum { MAX_RENAMES_TRIED = 100 };

struct uncommitted {
    struct workspace *workspace;
    int events;           /* -1 until a folder is watched */
    GHashTable *folders;  /* watch → the folder's path, with its slash */
    int refs;             /* the watch on git's own folder of that name */
    GHashTable *removals; /* path → how many */
    bool used_stash;
    bool is_blind; /* some events are missing, so any file may have been removed */
};

static int watch_folder(struct uncommitted *watch, int folder, uint32_t mask) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", folder);
    watch->events = watch->events < 0 ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : watch->events;
    int number = inotify_add_watch(watch->events, path, mask);
    watch->is_blind |= number < 0;
    return number;
}

static void watch_part(struct uncommitted *watch, const struct snapshot_part *part) {
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, part->repository->dirty);
    for (void *path, *dirty; g_hash_table_iter_next(&paths, &path, &dirty);) {
        if (!((const struct dirty_path *)dirty)->tracked)
            continue;
        g_autofree char *whole = g_strconcat(part->prefix, path, NULL);
        g_auto(Descriptor) folder = worktree_open_parent(workspace_root(watch->workspace), whole, false);
        watch->is_blind |= folder < 0 && errno != ENOENT && errno != ENOTDIR;
        if (folder >= 0)
            g_hash_table_insert(watch->folders, GINT_TO_POINTER(watch_folder(watch, folder, REMOVALS)),
                                g_strndup(whole, (size_t)(worktree_leaf(whole) - whole)));
    }
}

static void end_watch(void *data) {
    struct uncommitted *watch = data;
    descriptor_close(&watch->events);
    g_hash_table_unref(watch->folders);
    g_hash_table_unref(watch->removals);
    g_free(watch);
}

struct uncommitted *uncommitted_watch(struct workspace *workspace) {
    struct uncommitted *watch = arena_adopt(workspace->arena, g_new(struct uncommitted, 1), end_watch);
    *watch = (struct uncommitted){.workspace = workspace,
                                  .events = -1,
                                  .folders = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  .removals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (const struct snapshot_part *part = snapshot_parts(workspace->snapshot); part; part = part->next)
        watch_part(watch, part);
    g_autofree char *path = watch->events >= 0 && workspace->project->git_common
                                ? g_build_filename(workspace->project->git_common, "refs", NULL)
                                : NULL;
    g_auto(Descriptor) refs = path ? workspace_open_file(workspace, path) : -1;
    watch->refs = refs < 0 ? 0 : watch_folder(watch, refs, IN_MOVED_TO);
    return watch;
}

static void take_event(struct uncommitted *watch, const struct inotify_event *event) {
    const char *folder = g_hash_table_lookup(watch->folders, GINT_TO_POINTER(event->wd));
    watch->is_blind |= event->mask & IN_Q_OVERFLOW;
    watch->used_stash |= event->wd == watch->refs && event->len && g_str_equal(event->name, "stash");
    if (!folder || !(event->mask & IN_DELETE))
        return;
    char *path = g_strconcat(folder, event->name, NULL);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(watch->removals, path));
    g_hash_table_insert(watch->removals, path, GINT_TO_POINTER(count + 1));
}

/* A stash that is popped again removes the file twice, and leaves it as it was. */
static bool was_remade(struct uncommitted *watch, const char *path) {
    _Alignas(struct inotify_event) char block[16 << 10];
    for (ssize_t size; watch->events >= 0 && (size = read(watch->events, block, sizeof block)) > 0;)
        for (const char *at = block; at < block + size;
             at += sizeof(struct inotify_event) + ((const struct inotify_event *)at)->len)
            take_event(watch, (const struct inotify_event *)at);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(watch->removals, path));
    return watch->is_blind || (watch->used_stash ? count % 2 : count);
}

static bool has_conflict_markers(GBytes *content) {
    return regex_search(regex_constant("^<{7} "), files_subject(content), NULL) == REGEX_MATCH;
}

enum suspicion {
    CLEARED,
    IF_AS_COMMITTED, /* the file was remade, though perhaps not by git */
    IF_UNDONE,
};

/* One edit of a file that has work in it. */
struct suspect {
    struct edit *edit;
    struct repository *repository;
    const char *path;         /* within that */
    const char *committed_id; /* or NULL */
    bool is_unmerged;
};

/* In a repository that has nothing yet, being untracked sets no file apart. */
static bool tracks_anything(struct repository *repository, GHashTable *index) {
    return g_hash_table_size(index) || repository->has_commits;
}

static enum suspicion suspect_dirty(struct uncommitted *watch, const struct suspect *suspect,
                                    const struct dirty_path *dirty, GHashTable *index) {
    const struct edit *edit = suspect->edit,
                      *landed = g_hash_table_lookup(watch->workspace->landed, edit->path);
    bool is_deleted = !edit->after.mode && S_ISREG(edit->before.mode);
    if (!dirty->tracked)
        return is_deleted && !(landed && !landed->before.mode) && tracks_anything(suspect->repository, index)
                   ? IF_UNDONE
                   : CLEARED;
    if (is_deleted && !landed)
        return IF_UNDONE;
    if (!was_remade(watch, edit->path))
        return CLEARED;
    return workspace_has_written(watch->workspace, suspect->repository->git.git_dir, "index")
               ? IF_UNDONE
               : IF_AS_COMMITTED;
}

static bool find_suspicion(struct uncommitted *watch, bool left_stash, struct suspect *suspect,
                           enum suspicion *suspicion, GError **error) {
    struct workspace *workspace = watch->workspace;
    const struct edit *edit = suspect->edit;
    const struct snapshot_part *part = snapshot_part_of(workspace->snapshot, edit->path);
    suspect->repository = part->repository;
    suspect->path = edit->path + strlen(part->prefix);
    const struct dirty_path *dirty = g_hash_table_lookup(part->repository->dirty, suspect->path);
    GHashTable *own = workspace_index(workspace, part);
    *suspicion = CLEARED;
    if (!dirty && !own && !(edit->traits & EDIT_FORCED))
        return true;
    GHashTable *index = repository_index(part->repository, error);
    if (!index)
        return false;
    const struct index_entry *entry = g_hash_table_lookup(index, suspect->path),
                             *now = own ? g_hash_table_lookup(own, suspect->path) : NULL;
    suspect->committed_id = dirty ? dirty->committed : entry ? entry->id : NULL;
    suspect->is_unmerged = dirty && dirty->unmerged;
    bool from_layer = g_hash_table_contains(workspace->base, edit->path) &&
                      !g_hash_table_contains(workspace->carried, edit->path);
    /* Another node's change may be undone on purpose, but never by being left in a stash. A file that git was
     * told to leave alone, or that it ignores, is the user's own however clean it seems. */
    if ((left_stash && (from_layer || (dirty && dirty->tracked))) ||
        (entry && entry->unwatched && own && !(now && now->unwatched)) ||
        (edit->traits & EDIT_FORCED && !g_hash_table_contains(workspace->forced, edit->path)))
        *suspicion = IF_UNDONE;
    else if (dirty)
        *suspicion = suspect_dirty(watch, suspect, dirty, index);
    return true;
}

/* Whether a new file has the work, as after a rename. Of many, only those of the same name are tried. */
static bool was_moved(const struct workspace *workspace, struct edits edits, const struct edit *edit,
                      GBytes *committed, GBytes *before) {
    size_t tried = 0;
    for (const struct edit *other = edits.items; other < edits.items + edits.count; other++) {
        if (other->before.mode || other->traits & EDIT_IGNORED ||
            (tried++ >= MAX_RENAMES_TRIED &&
             !g_str_equal(worktree_leaf(other->path), worktree_leaf(edit->path))))
            continue;
        g_autoptr(GBytes) content = blob_load(workspace->project->blobs, &other->after.digest, NULL);
        if (content && g_bytes_get_size(before) && !lines_undo_edit(committed, before, content))
            return true;
    }
    return false;
}

static bool judge(const struct workspace *workspace, struct edits edits, const struct suspect *suspect,
                  enum suspicion suspicion, int *searches, GError **error) {
    struct edit *edit = suspect->edit;
    const char *blobs = workspace->project->blobs;
    g_autoptr(GBytes) before = blob_load(blobs, &edit->before.digest, error);
    g_autoptr(GBytes) after =
        before && edit->after.mode ? blob_load(blobs, &edit->after.digest, error) : NULL;
    if (!before || (edit->after.mode && !after))
        return false;
    g_autoptr(GBytes) committed =
        suspect->committed_id
            ? repository_content(suspect->repository, suspect->committed_id, suspect->path, error)
            : NULL;
    if (suspect->committed_id && !committed)
        return false;
    bool discards = suspicion == IF_UNDONE ? lines_undo_edit(committed, before, after)
                                           : committed && after && g_bytes_equal(committed, after);
    if (discards && !(suspect->is_unmerged && has_conflict_markers(before)))
        edit->traits |= !after && (*searches)++ < MAX_RENAMES_TRIED &&
                                was_moved(workspace, edits, edit, committed, before)
                            ? EDIT_MOVED
                            : EDIT_DISCARDS_WORK;
    return true;
}

bool uncommitted_judge(struct uncommitted *watch, struct edits edits, GError **error) {
    const struct project *project = watch->workspace->project;
    bool left_stash =
        project->git_dir && workspace_has_written(watch->workspace, project->git_common, "refs/stash");
    int searches = 0;
    for (struct edit *edit = edits.items; project->git_dir && edit < edits.items + edits.count; edit++) {
        struct suspect suspect = {.edit = edit};
        enum suspicion suspicion = CLEARED;
        if (edit->before.mode && !(edit->traits & (EDIT_IGNORED | EDIT_STALE | EDIT_ADDS_SECRET)) &&
            !(find_suspicion(watch, left_stash, &suspect, &suspicion, error) &&
              (!suspicion || judge(watch->workspace, edits, &suspect, suspicion, &searches, error))))
            return false;
    }
    return true;
}
