#include "runner/tree/compose.h"

#include "runner/tree/blobs.h"
#include "runner/tree/draft.h"
#include "runner/tree/lines.h"
#include "runner/tree/merge.h"
#include "runner/tree/worktree.h"
#include "spec/text/text.h"

/* Both are git's defaults, more or less. */
enum { LEAST_LIKENESS = 50, MAX_RENAME_CANDIDATES = 1000 };

struct composer {
    const struct project *project;
    struct arena *arena;
    struct origin origin;
    bool on_tree;
    struct draft_tree *draft;
    GPtrArray *newcomers; /* in the user's tree; NULL until a rename is sought */
};

/* One change, while it is being added. */
struct adding {
    struct composer *composer;
    const struct change *change;
    enum blend blend;
    GHashTable *results; /* path → the edit that it comes to */
    GArray *rivals;
    const char *conflict;
    bool is_as_made;
};

struct composer *composer_new(const struct project *project, struct arena *arena, struct origin origin,
                              bool on_tree) {
    struct composer composer = {project, arena, origin, on_tree, draft_new(project, arena, on_tree), NULL};
    return arena_copy(arena, &composer, sizeof composer);
}

struct edits composer_edits(const struct composer *composer) {
    return draft_edits(composer->draft);
}

/* The file that is most like one that is gone. */
struct likeness {
    const char *gone;
    GBytes *content; /* of that */
    const char *best;
    int score;
};

static void offer(struct likeness *likeness, const char *path, GBytes *content) {
    int score = content && g_bytes_get_size(content) ? lines_likeness(likeness->content, content) : 0;
    if (score < LEAST_LIKENESS)
        return;
    score = 2 * score + g_str_equal(worktree_leaf(path), worktree_leaf(likeness->gone));
    likeness->best = score > likeness->score ? path : likeness->best;
    likeness->score = MAX(score, likeness->score);
}

static GBytes *load(const struct composer *composer, const struct version *version) {
    return S_ISREG(version->mode) ? blob_load(composer->project->blobs, &version->digest, NULL) : NULL;
}

/* The addition that makes a rename of the change's `deletion`, or NULL. */
static const struct edit *find_own_rename(const struct adding *adding, const struct edit *deletion) {
    struct edits edits = adding->change->edits;
    g_autoptr(GBytes) old = load(adding->composer, &deletion->before);
    struct likeness likeness = {deletion->path, old, NULL, 0};
    for (size_t i = 0, tried = 0; old && i < edits.count; i++) {
        const struct edit *edit = &edits.items[i];
        if (edit->before.mode || edit->traits & EDIT_IGNORED ||
            (tried++ >= MAX_RENAME_CANDIDATES &&
             !g_str_equal(edit->after.digest.hex, deletion->before.digest.hex)))
            continue;
        g_autoptr(GBytes) content = load(adding->composer, &edit->after);
        offer(&likeness, edit->path, content);
    }
    return likeness.best ? edits_find(edits, likeness.best) : NULL;
}

/* Where someone else has moved the file that `edit` starts from, or NULL. */
static const char *find_their_rename(struct composer *composer, const struct edit *edit) {
    if (!composer->newcomers && composer->on_tree)
        composer->newcomers =
            arena_adopt(composer->arena, survey_newcomers(composer->project, composer->origin),
                        (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    draft_list_added(composer->draft, paths);
    g_ptr_array_sort(paths, text_compare);
    for (guint i = 0; composer->newcomers && i < composer->newcomers->len; i++)
        g_ptr_array_add(paths, g_strdup(composer->newcomers->pdata[i]));
    g_autoptr(GBytes) old = load(composer, &edit->before);
    struct likeness likeness = {edit->path, old, NULL, 0};
    for (guint i = 0; old && i < paths->len; i++) {
        g_autoptr(GBytes) content = i < MAX_RENAME_CANDIDATES || g_str_equal(worktree_leaf(paths->pdata[i]),
                                                                             worktree_leaf(edit->path))
                                        ? draft_peek(composer->draft, paths->pdata[i])
                                        : NULL;
        offer(&likeness, paths->pdata[i], content);
    }
    return arena_string(composer->arena, likeness.best);
}

static void put(struct adding *adding, struct edit edit) {
    g_hash_table_insert(adding->results, (void *)edit.path,
                        arena_copy(adding->composer->arena, &edit, sizeof edit));
}

/* Puts the merge of `versions` at `edit.path`, in place of `edit.before`. */
static bool put_merge(struct adding *adding, struct edit edit, struct versions versions) {
    edit.after = merge_versions(adding->composer->project, edit.path, versions);
    if (edit.after.mode)
        put(adding, edit);
    return edit.after.mode;
}

/* The change edits a file that is gone. */
static bool follow_their_rename(struct adding *adding, const struct edit *edit) {
    struct edit moved = {.path = find_their_rename(adding->composer, edit), .traits = edit->traits};
    struct version now;
    if (!moved.path || edits_find(adding->change->edits, moved.path) ||
        g_hash_table_contains(adding->results, moved.path) ||
        !draft_read(adding->composer->draft, &moved, &now))
        return false;
    moved.before = now;
    return put_merge(adding, moved, (struct versions){edit->before, now, edit->after});
}

/* The change deletes a file that has been edited. */
static bool follow_own_rename(struct adding *adding, const struct edit *deletion, struct version now) {
    const struct edit *addition = find_own_rename(adding, deletion);
    struct version there;
    if (!addition || g_hash_table_contains(adding->results, addition->path) ||
        !draft_read(adding->composer->draft, addition, &there) || there.mode ||
        !put_merge(adding, *addition, (struct versions){deletion->before, now, addition->after}))
        return false;
    put(adding, (struct edit){.path = deletion->path, .before = now, .traits = deletion->traits});
    return true;
}

/* Both have deleted the file. They disagree if only one has moved it, or if each has, to a different place.
 */
static bool agree_on_deletion(struct adding *adding, const struct edit *deletion) {
    const struct edit *own = find_own_rename(adding, deletion);
    const char *theirs = find_their_rename(adding->composer, deletion);
    struct version now;
    if (g_strcmp0(own ? own->path : NULL, theirs) != 0)
        return false;
    if (own && !g_hash_table_contains(adding->results, own->path) &&
        draft_read(adding->composer->draft, own, &now))
        put_merge(adding, (struct edit){.path = own->path, .before = now, .traits = own->traits},
                  (struct versions){deletion->before, now, own->after});
    return true;
}

static bool merge(struct adding *adding, const struct edit *edit, struct version now) {
    if (!edit->after.mode)
        return now.mode ? follow_own_rename(adding, edit, now) : agree_on_deletion(adding, edit);
    if (!now.mode)
        return follow_their_rename(adding, edit);
    return put_merge(adding, (struct edit){.path = edit->path, .before = now, .traits = edit->traits},
                     (struct versions){edit->before, now, edit->after});
}

static void add_edit(struct adding *adding, const struct edit *edit) {
    struct version now = edit->before;
    bool is_known = adding->blend == BLEND_OVERWRITE || edit->traits & EDIT_IGNORED ||
                    draft_read(adding->composer->draft, edit, &now);
    if (is_known && version_equal(&now, &edit->before)) {
        put(adding, *edit);
        return;
    }
    adding->is_as_made = false;
    if (is_known && version_equal(&now, &edit->after) && (now.mode || adding->blend == BLEND_EXACT))
        return;
    if (is_known && adding->blend != BLEND_EXACT && merge(adding, edit, now))
        return;
    adding->conflict = adding->conflict ?: edit->path;
    g_array_append_vals(adding->rivals,
                        &(struct edit){.path = edit->path, .before = edit->before, .after = now}, 1);
    if (adding->blend == BLEND_BY_FORCE)
        put(adding, *edit);
}

static struct edits collect(const struct adding *adding) {
    struct edits edits = {ARENA_NEW(adding->composer->arena, struct edit, g_hash_table_size(adding->results)),
                          0};
    GHashTableIter results;
    g_hash_table_iter_init(&results, adding->results);
    for (const struct edit *edit; g_hash_table_iter_next(&results, NULL, (void **)&edit);)
        edits.items[edits.count++] = *edit;
    edits_sort(edits);
    return edits;
}

struct blending composer_add(struct composer *composer, const struct change *change, enum blend blend) {
    g_autoptr(GHashTable) results = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *rivals = arena_adopt(composer->arena, g_array_new(false, false, sizeof(struct edit)),
                                 (GDestroyNotify)g_array_unref);
    struct adding adding = {composer, change, blend, results, rivals, NULL, true};
    /* A deletion may settle the other half of its rename, so deletions come first. */
    for (int deletes = 1; deletes >= 0; deletes--)
        for (const struct edit *edit = change->edits.items; edit < change->edits.items + change->edits.count;
             edit++)
            if ((edit->after.mode == 0) == deletes && !g_hash_table_contains(results, edit->path))
                add_edit(&adding, edit);
    struct blending blending = {adding.is_as_made ? change->edits : collect(&adding),
                                adding.is_as_made,
                                {0},
                                {(struct edit *)rivals->data, rivals->len}};
    bool is_whole = blend == BLEND_WHOLE || blend == BLEND_EXACT;
    const char *path = adding.conflict
                           ?: is_whole ? draft_find_blocked(composer->draft, blending.edits)
                                       : NULL;
    if (rivals->len)
        edits_sort(blending.rivals);
    if (path)
        blending.conflict = (struct conflict){change, path, draft_writer(composer->draft, path)};
    if (path && is_whole)
        blending = (struct blending){.conflict = blending.conflict, .rivals = blending.rivals};
    else
        draft_write(composer->draft, change, blending.edits);
    return blending;
}
