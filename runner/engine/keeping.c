/* The stage that keeps, for the archive, the project's files that a node's checks will need in a replay. */
#include "runner/engine/attempt.h"

#include "runner/process/workers.h"
#include "runner/store/archive.h"
#include "runner/store/files.h"
#include "runner/workspace/blobs.h"
#include "runner/workspace/git.h"
#include "runner/workspace/worktree.h"
#include "spec/text/path.h"

#include <string.h>

enum { MOST_KEPT = 100 << 20 /* bytes in a run */ };

/* A hidden or ignored file may hold what no one meant to hand on. It is kept only if the plan declares that
 * very file, or a folder that is ignored as a whole. */
enum origin { DECLARED, INFERRED, ORIGINS };

struct keeping {
    struct attempt *attempt;
    GPtrArray *globs[ORIGINS];
    GPtrArray
        *paths; /* in pairs: a file, and the part of its path that the plan declares, or the file again */
    const char *declared; /* that part, in the glob being walked; or NULL */
    GArray *files;
    GError *error;
};

/* Each glob is walked once in a run, however many nodes share it. */
static void want(struct keeping *keeping, enum origin origin, const char *glob) {
    char *key = g_strdup_printf("%d%s", origin, glob);
    if (g_hash_table_add(keeping->attempt->run->kept_globs, key))
        g_ptr_array_add(keeping->globs[origin], (void *)arena_string(keeping->attempt->arena, glob));
}

static void want_path(struct keeping *keeping, const char *path) {
    g_autoptr(GString) glob = g_string_new(NULL);
    glob_append_literal(glob, path);
    want(keeping, INFERRED, glob->str);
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
        want(keeping, i < node->n_declared_inputs ? DECLARED : INFERRED, node->inputs.items[i]);
    for (int i = 0; !node->isolated && i < node->outputs.count; i++)
        want(keeping, DECLARED, node->outputs.items[i]);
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

static void keep_file(struct keeping *keeping, const char *path) {
    struct run *run = keeping->attempt->run;
    struct edit file = {.path = path};
    g_autoptr(GBytes) content = NULL;
    if (keeping->error || g_atomic_int_get(&run->bytes_kept) > MOST_KEPT ||
        !worktree_read(run->site->tree, path, &file.after, &content, NULL) || !content ||
        mask_finds(run->site->mask, files_subject(content)))
        return;
    g_atomic_int_add(&run->bytes_kept, (int)MIN(g_bytes_get_size(content), MOST_KEPT));
    if (blob_store(run->site, &file.after.digest, content, &keeping->error))
        g_array_append_val(keeping->files, file);
}

static void note_path(void *data, const char *path, const struct stat *status) {
    struct keeping *keeping = data;
    struct arena *arena = keeping->attempt->arena;
    const char *declared = keeping->declared,
               *rest = path + (declared ? MIN(strlen(declared), strlen(path)) : 0);
    if (status->st_size > ARCHIVE_FILE_LIMIT || worktree_is_private(path) || *rest == '.' ||
        strstr(rest, "/."))
        return;
    path = arena_string(arena, path);
    if (!*rest) {
        keep_file(keeping, path);
        return;
    }
    g_ptr_array_add(keeping->paths, (void *)path);
    g_ptr_array_add(
        keeping->paths,
        (void *)(declared && *declared ? arena_take(arena, g_strconcat(declared, "/", NULL)) : path));
}

static void keep_unignored(struct keeping *keeping) {
    const GPtrArray *paths = keeping->paths;
    g_autoptr(GHashTable) ignored = git_ignored_in_tree(keeping->attempt->run->site, paths);
    for (guint i = 0; ignored && i < paths->len; i += 2)
        if (!g_hash_table_contains(ignored, paths->pdata[i]) ||
            (paths->pdata[i + 1] != paths->pdata[i] && g_hash_table_contains(ignored, paths->pdata[i + 1])))
            keep_file(keeping, paths->pdata[i]);
}

static void keep_files(void *data) {
    struct keeping *keeping = data;
    const struct glob_walk walk = {keeping->attempt->run->site->tree, true, false, NULL, note_path, keeping};
    for (enum origin origin = 0; origin < ORIGINS; origin++) {
        for (guint i = 0; i < keeping->globs[origin]->len; i++) {
            const char *glob = keeping->globs[origin]->pdata[i];
            g_autofree char *fixed = glob_fixed_part(glob, &(bool){0});
            keeping->declared = origin == DECLARED ? fixed : NULL;
            glob_walk(&walk, glob);
        }
    }
    keep_unignored(keeping);
}

static void after_keeping(void *data) {
    struct keeping *keeping = data;
    g_autoptr(json_t) files =
        edits_encode((struct edits){(struct edit *)keeping->files->data, keeping->files->len});
    if (keeping->files->len)
        record(keeping->attempt->run->recorder, &(struct event){.type = EVENT_FILES_KEPT, .data = files});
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
    keeping->paths = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    for (enum origin origin = 0; origin < ORIGINS; origin++)
        keeping->globs[origin] = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    guint wanted = g_hash_table_size(attempt->run->kept_globs);
    list_wants(keeping);
    workers_run_unless(wanted == g_hash_table_size(attempt->run->kept_globs), keep_files, after_keeping,
                       keeping);
}
