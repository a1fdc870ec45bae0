#include "runner/job/checks/restoration.h"

#include "runner/core/suspects.h"
#include "runner/process/workers.h"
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
        if (file->role && !file->edit.before.mode)
            g_hash_table_insert(added, describe_file(&file->edit), file);
    }
    for (guint i = 0; g_hash_table_size(added) && i < files->len; i++) {
        struct restored *file = &g_array_index(files, struct restored, i);
        g_autofree char *key = describe_file(&file->edit), *folder = g_path_get_dirname(file->edit.path);
        struct restored *twin = file->role && !file->edit.after.mode ? g_hash_table_lookup(added, key) : NULL;
        if (twin && g_hash_table_contains(search->emptied, folder)) {
            file->author = twin->author = NULL;
            search->shown.has_moved = true;
        }
    }
}

static void restore(void *data) {
    struct search *search = data;
    GArray *files = search->shown.files;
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

/* A test that one agent added and another edited goes back to how it was added. */
static void note_edit(GArray *files, GHashTable *places, const struct edit *edit, const char *author) {
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, edit->path));
    if (!place && !author)
        return;
    if (!place) {
        g_array_set_size(files, place = files->len + 1);
        g_hash_table_insert(places, (void *)edit->path, GUINT_TO_POINTER(place));
    }
    struct restored *file = &g_array_index(files, struct restored, place - 1);
    /* A node that may edit tests vouches for its own lines, and not for the rest of the file. */
    if (!author && file->author && file->role && S_ISREG(file->edit.before.mode) &&
        S_ISREG(file->edit.after.mode) && S_ISREG(edit->after.mode)) {
        file->later = edit->after;
        return;
    }
    struct version before = file->author && file->edit.before.mode ? file->edit.before : edit->before;
    *file = (struct restored){
        .edit = *edit, .original = before, .role = test_role_of(edit->path), .author = author};
    file->edit.before = before;
}

/* Tests that the plan takes as given may use the fixtures that were added before them. */
static bool spare_additions(GArray *files) {
    for (guint i = 0; i < files->len; i++) {
        struct restored *file = &g_array_index(files, struct restored, i);
        file->author = !file->edit.before.mode && file->role == TEST_ROLE_SUPPORT ? NULL : file->author;
    }
    return true;
}

struct restoration *restoration_find(struct execution *execution, const GPtrArray *suspects,
                                     void (*done)(void *data), void *data) {
    const struct job_host *host = execution->host;
    struct search *search = ARENA_NEW(execution->arena, struct search, 1);
    GDestroyNotify free_array = (GDestroyNotify)g_array_unref;
    GArray *files =
               arena_adopt(execution->arena, g_array_new(false, true, sizeof(struct restored)), free_array),
           *exempt =
               arena_adopt(execution->arena, g_array_new(false, false, sizeof(struct edit)), free_array);
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *emptied =
        arena_adopt(execution->arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GPtrArray) changes = suspects_among(host->recorder->state, execution->job);
    if (job_is_attempt(execution->job) && execution->job->attempt->change)
        g_ptr_array_add(changes, execution->job->attempt->change);
    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        const struct node *author = g_ptr_array_find((GPtrArray *)suspects, change, NULL)
                                        ? plan_find(host->plan, change->node)
                                        : NULL;
        bool has_spared_additions = false;
        for (size_t j = 0; (author || files->len) && j < change->edits.count; j++) {
            const struct edit *edit = &change->edits.items[j];
            bool is_test = path_is_test(edit->path),
                 is_exempt = author && is_test && tests_exempt_file(author, edit->path);
            if (author && !is_test && !edit->after.mode)
                g_hash_table_add(emptied, g_path_get_dirname(edit->path));
            if (is_test && !author && !has_spared_additions)
                has_spared_additions = spare_additions(files);
            if (is_exempt)
                g_array_append_val(exempt, *edit);
            /* What no suspect wrote last is as the plan wants it. */
            if (is_test || originals_may_share(edit->path))
                note_edit(files, places, edit, author && !is_exempt ? author->id : NULL);
        }
    }
    *search = (struct search){{.files = files, .exempt.edits = {(struct edit *)exempt->data, exempt->len}},
                              host->project,
                              emptied,
                              done,
                              data};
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
