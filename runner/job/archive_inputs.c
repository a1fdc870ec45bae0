#include "runner/job/archive_inputs.h"

#include "runner/process/workers.h"
#include "runner/store/archive.h"
#include "runner/store/files.h"
#include "runner/tree/archive_files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"

#include <string.h>

enum { MAX_KEPT = 100 << 20 /* bytes in a run */ };

enum origin { DECLARED, INFERRED, ORIGINS };

struct archive_inputs {
    GHashTable *globs; /* that have been walked */
    guint guards;      /* how many of the plan's had been, at the last look */
    int bytes;         /* atomic */
};

struct outsider {
    const char *path, *name;
};

/* All that the worker sees. */
struct copying {
    const struct project *project;
    struct arena *arena;
    int *bytes_kept;
    GPtrArray *globs[ORIGINS];
    GArray *outside; /* of struct outsider */
    GArray *files;
    GError *error;
};

struct request {
    struct copying copying; /* first, so that it leads here */
    struct archive_inputs *kept;
    struct execution *execution;
};

struct archive_inputs *archive_inputs_new(void) {
    return g_memdup2(
        &(struct archive_inputs){.globs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)},
        sizeof(struct archive_inputs));
}

void archive_inputs_free(struct archive_inputs *kept) {
    g_hash_table_unref(kept->globs);
    g_free(kept);
}

/* Each glob is walked once in a run, however many nodes share it. */
static void want(struct request *request, enum origin origin, struct globs globs, int index) {
    struct arena *arena = request->execution->arena;
    if (globs_item(globs, index).excludes)
        return;
    struct globs selected = globs_select(arena, globs, index);
    g_autofree char *described = globs_describe(selected);
    if (g_hash_table_add(request->kept->globs, g_strdup_printf("%d%s", origin, described)))
        g_ptr_array_add(request->copying.globs[origin], arena_copy(arena, &selected, sizeof selected));
}

static void want_path(struct request *request, const char *path) {
    const char *glob = arena_take(request->execution->arena, glob_below(path, ""));
    want(request, INFERRED, (struct globs){&glob, 1}, 0);
}

static void want_named(struct request *request, const char *template) {
    struct execution *execution = request->execution;
    g_autofree char *word = scope_text(&execution->scope, template, NULL);
    g_autofree char *path = word ? g_canonicalize_filename(word, execution->dir) : NULL;
    const char *inside = path ? path_within(execution->host->plan->project, path) : NULL;
    if (inside && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        want_path(request, inside);
}

static void list_wants(struct request *request) {
    const struct plan *plan = request->execution->host->plan;
    const struct node *node = request->execution->node;
    for (int i = 0; i < node->inputs.count; i++)
        want(request, i < node->n_declared_inputs ? DECLARED : INFERRED, node->inputs, i);
    for (int i = 0; i < node->hidden.count; i++)
        want(request, DECLARED, node->hidden, i);
    for (int i = 0; i < node->hidden_outside.count; i++)
        if (g_hash_table_add(request->kept->globs, g_strconcat(STORE_HIDDEN, node->hidden_names[i], NULL)))
            g_array_append_vals(request->copying.outside,
                                &(struct outsider){node->hidden_outside.items[i], node->hidden_names[i]}, 1);
    for (int i = 0; !node->isolated && i < node->outputs.count; i++)
        want(request, DECLARED, node->outputs, i);
    const struct assignment *assignment = request->execution->job->assignment;
    for (int i = 0; assignment && i < assignment->agent->run.words.count; i++)
        want_named(request, assignment->agent->run.words.items[i]);
    for (const struct check *check = node->verify.items; check < node->verify.items + node->verify.count;
         check++) {
        for (int i = 0; i < check->run.words.count; i++)
            want_named(request, check->run.words.items[i]);
        if (check->file)
            want_named(request, check->file);
    }
    if (request->kept->guards == g_hash_table_size(plan->guards))
        return;
    g_autofree char **guards = (char **)g_hash_table_get_keys_as_array(plan->guards, &request->kept->guards);
    for (char **path = guards; *path; path++)
        want_path(request, *path);
}

/* A file that must be left out is listed with no version. */
static void keep_file(struct copying *job, int root, const char *path, const char *name) {
    struct edit file = {.path = arena_string(job->arena, name)};
    struct stat status;
    g_autoptr(GBytes) content = NULL;
    if (job->error || !worktree_stat(root, path, &status))
        return;
    if (status.st_size <= ARCHIVE_FILE_LIMIT && g_atomic_int_get(job->bytes_kept) <= MAX_KEPT &&
        worktree_read(root, path, &file.after, &content, NULL) && content &&
        !mask_finds(job->project->mask, files_subject(content))) {
        g_atomic_int_add(job->bytes_kept, (int)MIN(g_bytes_get_size(content), MAX_KEPT));
        if (!blob_store(job->project, &file.after.digest, content, &job->error))
            return;
    } else {
        file.after = (struct version){0};
    }
    g_array_append_val(job->files, file);
}

struct outside_walk {
    struct copying *job;
    int parent;
    const struct outsider *top;
};

static void keep_outside_file(void *data, const char *path) {
    const struct outside_walk *walk = data;
    g_autofree char *name = g_strconcat(STORE_HIDDEN, walk->top->name, path + strcspn(path, "/"), NULL);
    keep_file(walk->job, walk->parent, path, name);
}

/* One that cannot be read fails its node soon enough. */
static void keep_outsider(struct copying *job, const struct outsider *top) {
    g_autofree char *folder = g_path_get_dirname(top->path);
    g_auto(Descriptor) parent = files_open_folder(AT_FDCWD, folder);
    if (parent >= 0)
        worktree_list(parent, worktree_leaf(top->path), keep_outside_file,
                      &(struct outside_walk){job, parent, top}, NULL);
}

static void keep_files(void *data) {
    struct copying *job = data;
    const struct project *project = job->project;
    g_autoptr(ArchiveFiles) files = archive_files_new();
    for (enum origin origin = 0; origin < ORIGINS; origin++)
        for (guint i = 0; i < job->globs[origin]->len; i++)
            archive_files_add_selected(files, project->tree, *(struct globs *)job->globs[origin]->pdata[i],
                                       origin == DECLARED, NULL);
    g_autoptr(GPtrArray) paths = archive_files_list(files, project, &job->error);
    for (guint i = 0; i < paths->len; i++)
        keep_file(job, project->tree, paths->pdata[i], paths->pdata[i]);
    for (guint i = 0; i < job->outside->len; i++)
        keep_outsider(job, &g_array_index(job->outside, struct outsider, i));
}

static void after_copying(void *data) {
    const struct request *request = data;
    const GArray *kept = request->copying.files;
    g_autoptr(json_t) files = edits_encode((struct edits){(struct edit *)kept->data, kept->len});
    if (kept->len)
        record(request->execution->host->recorder,
               &(struct event){.type = EVENT_FILES_KEPT, .files_kept.files = files});
    execution_fault(request->execution, request->copying.error);
    execution_continue(request->execution);
}

void archive_inputs_keep(struct archive_inputs *kept, struct execution *execution) {
    struct arena *arena = execution->arena;
    struct request *request = ARENA_NEW(arena, struct request, 1);
    *request = (struct request){
        {.project = execution->host->project, .arena = arena, .bytes_kept = &kept->bytes}, kept, execution};
    request->copying.files = arena_adopt(arena, g_array_sized_new(false, false, sizeof(struct edit), 1),
                                         (GDestroyNotify)g_array_unref);
    request->copying.outside =
        arena_adopt(arena, g_array_new(false, false, sizeof(struct outsider)), (GDestroyNotify)g_array_unref);
    for (enum origin origin = 0; origin < ORIGINS; origin++)
        request->copying.globs[origin] =
            arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    guint wanted = g_hash_table_size(kept->globs);
    list_wants(request);
    workers_run_unless(wanted == g_hash_table_size(kept->globs), keep_files, after_copying, request);
}
