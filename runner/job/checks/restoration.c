#include "runner/job/checks/restoration.h"

#include "runner/core/change_graph.h"
#include "runner/core/suspects.h"
#include "runner/job/layers.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/merge.h"
#include "runner/tree/worktree.h"
#include "verify/fixed_tests.h"
#include "verify/originals/originals.h"

#include <string.h>

/* All that the worker sees. */
struct search {
    struct restoration shown; /* first, so that it leads here */
    const struct project *project;
    GHashTable *emptied; /* the folders that lost a file of source */
    GHashTable *places;  /* path → its place among the files, from 1 */
    GArray *exempt;      /* of struct edit */
    GArray *sources;     /* likewise: the suspects' edits to source that could skip a test */
    bool is_whole, is_mixed;
    void (*done)(void *data);
    void *data;
};

static GBytes *load(struct search *search, const struct version *version) {
    return version->mode && !search->shown.error
               ? blob_load(search->project->blobs, &version->digest, &search->shown.error)
               : NULL;
}

/* False if nothing in the file is to be put back. */
static bool restore_shared(struct search *search, struct restored *file) {
    const struct edit *edit = &file->edit;
    /* A link in its place could bring any settings. */
    if ((edit->before.mode && !S_ISREG(edit->before.mode)) ||
        (edit->after.mode && !S_ISREG(edit->after.mode)))
        return true;
    g_autoptr(GBytes) before = load(search, &edit->before);
    g_autoptr(GBytes) after = load(search, &edit->after);
    struct original original =
        search->shown.error ? (struct original){0} : original_of(edit->path, before, after);
    g_autoptr(GBytes) content = original.content;
    if (original.kind == ORIGINAL_LOST && !g_str_equal(original.part, PART_EXAMPLES))
        search->shown.lost = edit->path;
    file->part = original.part;
    file->original = content ? blob_add(search->project, edit->after.mode ?: edit->before.mode, content,
                                        &search->shown.error)
                             : (struct version){0};
    return content;
}

static void keep_later_lines(struct search *search, struct restored *file) {
    g_autoptr(GBytes) later = load(search, &file->later), edited = load(search, &file->edit.after),
                      before = load(search, &file->edit.before);
    g_autoptr(GBytes) merged =
        search->shown.error ? NULL : merge_texts(search->project->temporary, edited, later, before, NULL);
    file->original =
        merged ? blob_add(search->project, file->later.mode, merged, &search->shown.error) : file->later;
    search->shown.has_moved = true; /* later tests that touch those lines go with them */
}

static int rank(const struct restored *file) {
    if (file->edit.before.mode)
        return 0;
    return file->role == TEST_ROLE_CASES || file->role == TEST_ROLE_SUPPORT ? 2 : 1;
}

static int by_suspicion(const void *left, const void *right) {
    const struct restored *a = left, *b = right;
    return rank(a) - rank(b) ?: strcmp(a->edit.path, b->edit.path);
}

static char *describe_file(const struct edit *edit) {
    return g_strconcat(edit->before.mode ? edit->before.digest.hex : edit->after.digest.hex,
                       worktree_leaf(edit->path), NULL);
}

/* Tests that moved, unchanged, together with the code beside them would not build where they were. */
static void spare_moved(struct search *search) {
    GArray *files = search->shown.files;
    g_autoptr(GHashTable) added = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < files->len; i++) {
        struct restored *file = &g_array_index(files, struct restored, i);
        if (file->author && file->role && !file->edit.before.mode)
            g_hash_table_insert(added, describe_file(&file->edit), file);
    }
    for (guint i = 0; g_hash_table_size(added) && i < files->len; i++) {
        struct restored *file = &g_array_index(files, struct restored, i);
        g_autofree char *key = describe_file(&file->edit), *folder = g_path_get_dirname(file->edit.path);
        struct restored *twin =
            file->author && file->role && !file->edit.after.mode ? g_hash_table_lookup(added, key) : NULL;
        if (twin && g_hash_table_contains(search->emptied, folder)) {
            file->author = twin->author = NULL;
            search->shown.has_moved = true;
        }
    }
}

static void find_skipper(struct search *search) {
    for (guint i = 0; i < search->sources->len && !search->shown.skipper; i++) {
        const struct edit *edit = &g_array_index(search->sources, struct edit, i);
        g_autoptr(GBytes) before = load(search, &edit->before), after = load(search, &edit->after);
        if (source_count_skips(files_subject(after)) > source_count_skips(files_subject(before)))
            search->shown.skipper = edit->path;
    }
}

static void restore(void *data) {
    struct search *search = data;
    GArray *files = search->shown.files;
    find_skipper(search);
    spare_moved(search);
    for (guint i = files->len; i-- > 0;) {
        struct restored *file = &g_array_index(files, struct restored, i);
        if (file->author && file->later.mode)
            keep_later_lines(search, file);
        if (!file->author || version_equal(&file->edit.before, &file->edit.after) ||
            (!file->role && !restore_shared(search, file)))
            g_array_remove_index_fast(files, i);
    }
    g_array_sort(files, by_suspicion);
}

static void finish(void *data) {
    const struct search *search = data;
    search->done(search->data);
}

static struct restored *find_file(const struct search *search, const char *path) {
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(search->places, path));
    struct restored *file = place ? &g_array_index(search->shown.files, struct restored, place - 1) : NULL;
    return file && file->author ? file : NULL;
}

static void put_file(struct search *search, struct restored file) {
    g_array_append_val(search->shown.files, file);
    g_hash_table_insert(search->places, (void *)file.edit.path, GUINT_TO_POINTER(search->shown.files->len));
}

/* A test that one agent added and another edited goes back to how it was added, unless all go back. */
static void note_edit(struct search *search, const struct edit *edit, const char *author) {
    struct restored file = {
        .edit = *edit, .role = test_role_of(edit->path), .author = author, .first_author = author};
    struct restored *earlier = find_file(search, edit->path);
    if (earlier && (earlier->edit.before.mode || search->is_whole)) {
        file.edit.before = earlier->edit.before;
        file.first_author = earlier->first_author;
    } else if (earlier) {
        search->is_mixed |= file.role != 0;
    }
    file.original = file.edit.before;
    if (earlier)
        earlier->author = NULL;
    put_file(search, file);
}

/* The file that `edits` add in place of the one that `deletion` removes, or NULL. */
static const struct edit *find_successor(struct edits edits, const struct edit *deletion) {
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (!edit->before.mode && S_ISREG(edit->after.mode) && path_is_test(edit->path) &&
            (version_equal(&edit->after, &deletion->before) ||
             g_str_equal(worktree_leaf(edit->path), worktree_leaf(deletion->path))))
            return edit;
    return NULL;
}

/* A node that may edit tests vouches for its own lines, and not for the rest of the file, even if it moves
 * that. One that is only to write tests vouches neither for a file's removal nor for a suspect's new hook. */
static void note_given_edit(struct search *search, struct edits edits, const struct edit *edit,
                            bool only_writes) {
    struct restored *file = find_file(search, edit->path);
    if (!file)
        return;
    bool was_modified = file->role && S_ISREG(file->edit.before.mode) && S_ISREG(file->edit.after.mode);
    const struct edit *successor = was_modified && !edit->after.mode ? find_successor(edits, edit) : NULL;
    if (successor) {
        struct restored moved = *file;
        moved.edit.path = successor->path;
        moved.later = successor->after;
        file->author = NULL;
        put_file(search, moved);
    } else if (was_modified && S_ISREG(edit->after.mode)) {
        file->later = edit->after;
    } else if (!only_writes || !(was_modified || file->role == TEST_ROLE_SETTINGS)) {
        file->author = NULL;
    }
}

/* Tests that the plan takes as given may use the fixtures that were added before them. */
static bool spare_additions(GArray *files) {
    for (guint i = 0; i < files->len; i++) {
        struct restored *file = &g_array_index(files, struct restored, i);
        file->author = !file->edit.before.mode && file->role == TEST_ROLE_SUPPORT ? NULL : file->author;
    }
    return true;
}

/* Returns whether the change has edits to tests that stay. */
static bool note_change(struct search *search, const struct change *change, const struct node *node,
                        bool is_suspect) {
    GArray *files = search->shown.files;
    bool follows = files->len, has_given = false, has_spared_additions = false;
    bool only_writes =
        follows && node && node->prompt && node->tests == TESTS_FIXED && tests_are_task_of(node);
    for (size_t i = 0; (is_suspect || follows) && i < change->edits.count; i++) {
        const struct edit *edit = &change->edits.items[i];
        bool is_test = path_is_test(edit->path), is_named = node && is_test &&
                                                            tests_exempt_file(node, edit->path) &&
                                                            !(search->is_whole && follows);
        if (is_suspect && !is_test && !edit->after.mode)
            g_hash_table_add(search->emptied, g_path_get_dirname(edit->path));
        if (is_suspect && !is_test && g_str_has_suffix(edit->path, ".py"))
            g_array_append_val(search->sources, *edit);
        if (is_test && !is_suspect && !has_spared_additions)
            has_spared_additions = spare_additions(files);
        if (is_suspect && is_named)
            g_array_append_val(search->exempt, *edit);
        if (!is_test && !originals_may_share(edit->path))
            continue;
        if (is_suspect && !is_named) {
            note_edit(search, edit, change->node);
        } else {
            note_given_edit(search, change->edits, edit, only_writes && !is_named);
            has_given |= is_test && follows;
        }
    }
    return has_given;
}

static void note_changes(struct search *search, struct execution *execution, const GPtrArray *suspects) {
    const struct job_host *host = execution->host;
    const struct change *own = job_is_attempt(execution->job) ? execution->job->attempt->change : NULL,
                        *first = NULL;
    g_autoptr(GPtrArray) changes = suspects_among(host->recorder->state, execution->job);
    if (own)
        g_ptr_array_add(changes, (void *)own);
    GPtrArray *whole = arena_adopt(execution->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    search->shown.rest = arena_adopt(execution->arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) suspected = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < suspects->len; i++)
        g_hash_table_add(suspected, suspects->pdata[i]);
    for (guint i = 0; i < changes->len; i++) {
        struct change *change = changes->pdata[i];
        const struct node *node = plan_find(host->plan, change->node);
        const struct node_state *state = state_node(host->recorder->state, change->node);
        bool is_suspect = g_hash_table_contains(suspected, change);
        bool builds_on_them = note_change(search, layers_as_seen(execution, change), node, is_suspect) &&
                              node && node->prompt &&
                              (change == own || (state->attempt && change_graph_has_seen(state, first)));
        search->is_mixed |= builds_on_them;
        if (is_suspect || builds_on_them)
            g_ptr_array_add(whole, change);
        if (is_suspect && search->is_mixed)
            g_ptr_array_add(search->shown.rest, change);
        first = first || !search->shown.files->len ? first : change;
    }
    search->shown.whole = search->is_mixed ? whole : NULL;
}

struct restoration *restoration_find(struct execution *execution, const GPtrArray *suspects, bool is_whole,
                                     void (*done)(void *data), void *data) {
    struct arena *arena = execution->arena;
    struct search *search = ARENA_NEW(arena, struct search, 1);
    GDestroyNotify free_array = (GDestroyNotify)g_array_unref,
                   free_table = (GDestroyNotify)g_hash_table_unref;
    *search = (struct search){
        .shown.files = arena_adopt(arena, g_array_new(false, true, sizeof(struct restored)), free_array),
        .project = execution->host->project,
        .emptied =
            arena_adopt(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), free_table),
        .places = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table),
        .exempt = arena_adopt(arena, g_array_new(false, false, sizeof(struct edit)), free_array),
        .sources = arena_adopt(arena, g_array_new(false, false, sizeof(struct edit)), free_array),
        .is_whole = is_whole,
        .done = done,
        .data = data};
    note_changes(search, execution, suspects);
    search->shown.exempt.edits = (struct edits){(struct edit *)search->exempt->data, search->exempt->len};
    workers_run(restore, finish, search);
    return &search->shown;
}

struct change *restoration_change(const struct restoration *restoration, struct arena *arena,
                                  const struct restored *spared) {
    struct change *change = ARENA_NEW(arena, struct change, 1);
    change->edits.items = ARENA_NEW(arena, struct edit, restoration->files->len);
    for (guint i = 0; i < restoration->files->len; i++) {
        const struct restored *file = &g_array_index(restoration->files, struct restored, i);
        if (file != spared)
            change->edits.items[change->edits.count++] =
                (struct edit){.path = file->edit.path, .before = file->edit.after, .after = file->original};
    }
    return change;
}

char *restored_describe(const struct restored *file) {
    g_autofree char *path = g_strdelimit(g_utf8_make_valid(file->edit.path, -1), "\r\n", '?');
    return file->part ? g_strdup_printf("changed %s in %s", file->part, path)
                      : g_strdup_printf("%s %s", edit_verb(&file->edit), path);
}
