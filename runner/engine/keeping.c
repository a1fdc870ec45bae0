/* The stage that keeps, for the archive, the project's files that a node's checks will need in a replay. */
#include "runner/engine/attempt.h"

#include "runner/process/workers.h"
#include "runner/store/archive.h"
#include "runner/store/files.h"
#include "runner/tree/archive_files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"

enum { MAX_KEPT = 100 << 20 /* bytes in a run */ };

enum origin { DECLARED, INFERRED, ORIGINS };

struct keeping {
    struct attempt *attempt;
    GPtrArray *globs[ORIGINS]; /* of lists from globs_select */
    GArray *files;
    GError *error;
};

/* Each glob is walked once in a run, however many nodes share it. */
static void want(struct keeping *keeping, enum origin origin, struct globs globs, int index) {
    struct arena *arena = keeping->attempt->arena;
    if (globs_item(globs, index).excludes)
        return;
    struct globs selected = globs_select(arena, globs, index);
    g_autofree char *described = globs_describe(selected);
    if (g_hash_table_add(keeping->attempt->run->kept_globs, g_strdup_printf("%d%s", origin, described)))
        g_ptr_array_add(keeping->globs[origin], arena_copy(arena, &selected, sizeof selected));
}

static void want_path(struct keeping *keeping, const char *path) {
    const char *glob = arena_take(keeping->attempt->arena, glob_below(path, ""));
    want(keeping, INFERRED, (struct globs){&glob, 1}, 0);
}

static void want_named(struct keeping *keeping, const char *template) {
    struct attempt *attempt = keeping->attempt;
    g_autofree char *word = scope_text(&attempt->scope, template, NULL);
    g_autofree char *path = word ? g_canonicalize_filename(word, attempt->dir) : NULL;
    const char *inside = path ? path_within(attempt->run->plan->project, path) : NULL;
    if (inside && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        want_path(keeping, inside);
}

static void list_wants(struct keeping *keeping) {
    struct run *run = keeping->attempt->run;
    const struct node *node = keeping->attempt->node;
    for (int i = 0; i < node->inputs.count; i++)
        want(keeping, i < node->n_declared_inputs ? DECLARED : INFERRED, node->inputs, i);
    for (int i = 0; !node->isolated && i < node->outputs.count; i++)
        want(keeping, DECLARED, node->outputs, i);
    const struct assignment *assignment = keeping->attempt->post.assignment;
    for (int i = 0; assignment && i < assignment->agent->run.words.count; i++)
        want_named(keeping, assignment->agent->run.words.items[i]);
    for (const struct check *check = node->verify.items; check < node->verify.items + node->verify.count;
         check++) {
        for (int i = 0; i < check->run.words.count; i++)
            want_named(keeping, check->run.words.items[i]);
        if (check->file)
            want_named(keeping, check->file);
    }
    if (run->guards_kept == g_hash_table_size(run->plan->guards))
        return;
    g_autofree char **guards = (char **)g_hash_table_get_keys_as_array(run->plan->guards, &run->guards_kept);
    for (char **path = guards; *path; path++)
        want_path(keeping, *path);
}

/* A file that must be left out is listed with no version. */
static void keep_file(struct keeping *keeping, const char *path) {
    struct run *run = keeping->attempt->run;
    struct edit file = {.path = arena_string(keeping->attempt->arena, path)};
    struct stat status;
    g_autoptr(GBytes) content = NULL;
    if (keeping->error || !worktree_stat(run->project->tree, path, &status))
        return;
    if (status.st_size <= ARCHIVE_FILE_LIMIT && g_atomic_int_get(&run->bytes_kept) <= MAX_KEPT &&
        worktree_read(run->project->tree, path, &file.after, &content, NULL) && content &&
        !mask_finds(run->project->mask, files_subject(content))) {
        g_atomic_int_add(&run->bytes_kept, (int)MIN(g_bytes_get_size(content), MAX_KEPT));
        if (!blob_store(run->project, &file.after.digest, content, &keeping->error))
            return;
    } else {
        file.after = (struct version){0};
    }
    g_array_append_val(keeping->files, file);
}

static void keep_files(void *data) {
    struct keeping *keeping = data;
    const struct project *project = keeping->attempt->run->project;
    g_autoptr(ArchiveFiles) files = archive_files_new();
    for (enum origin origin = 0; origin < ORIGINS; origin++)
        for (guint i = 0; i < keeping->globs[origin]->len; i++)
            archive_files_add_selected(files, project->tree,
                                       *(struct globs *)keeping->globs[origin]->pdata[i], origin == DECLARED,
                                       NULL);
    g_autoptr(GPtrArray) paths = archive_files_list(files, project);
    for (guint i = 0; i < paths->len; i++)
        keep_file(keeping, paths->pdata[i]);
}

static void after_keeping(void *data) {
    struct keeping *keeping = data;
    g_autoptr(json_t) files =
        edits_encode((struct edits){(struct edit *)keeping->files->data, keeping->files->len});
    if (keeping->files->len)
        record(keeping->attempt->run->recorder,
               &(struct event){.type = EVENT_FILES_KEPT, .files_kept.files = files});
    if (keeping->error)
        attempt_fault(keeping->attempt, keeping->error);
    attempt_next(keeping->attempt);
}

void stage_keep(struct attempt *attempt) {
    struct arena *arena = attempt->arena;
    struct keeping *keeping = ARENA_NEW(arena, struct keeping, 1);
    keeping->attempt = attempt;
    keeping->files = arena_adopt(arena, g_array_sized_new(false, false, sizeof(struct edit), 1),
                                 (GDestroyNotify)g_array_unref);
    for (enum origin origin = 0; origin < ORIGINS; origin++)
        keeping->globs[origin] = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    guint wanted = g_hash_table_size(attempt->run->kept_globs);
    list_wants(keeping);
    workers_run_unless(wanted == g_hash_table_size(attempt->run->kept_globs), keep_files, after_keeping,
                       keeping);
}
