/* Puts a result back from the cache: first works out every step, then takes them. */
#include "runner/cache/result.h"

#include "runner/cache/outputs.h"
#include "runner/store/files.h"
#include "runner/tree/worktree.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct step {
    struct edit edit; /* by its real path */
    const char *path; /* as the result has it */
    GBytes *content;  /* NULL for a folder or a removal */
    bool displaces;
};

struct restorer {
    const struct cache_context *context;
    const struct node *node;
    struct edits files;
    bool on_workspace;
    struct arena *arena;
    struct links links;
    const char *folder, *real_folder; /* of the path that was located last */
    GArray *steps;
    char *obstacle;
    char *aside; /* the folder for displaced files, once it is made */
};

static bool stop_at(struct restorer *restorer, const char *path) {
    restorer->obstacle = restorer->obstacle
                             ?: output_is_target(path) ? g_path_get_dirname(path)
                                                       : g_strdup(path);
    return false;
}

/* Where the path will really be once the links before it are back; NULL if nowhere. A change has real paths
 * already, and may put a folder in a link's place. */
static const char *locate(struct restorer *restorer, const struct edit *edit) {
    const char *path = edit->path, *slash = strrchr(path, '/');
    if (!slash || (restorer->node->isolated && !version_equal(&edit->before, &edit->after)))
        return path;
    g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
    if (g_strcmp0(folder, restorer->folder) != 0) {
        restorer->folder = arena_string(restorer->arena, folder);
        restorer->real_folder = arena_take(restorer->arena, links_resolve(&restorer->links, folder, NULL));
    }
    if (!restorer->real_folder || output_is_target(path))
        return restorer->real_folder;
    return arena_take(restorer->arena, g_build_filename(restorer->real_folder, slash + 1, NULL));
}

/* Whether the path may be given its cached version. Only what the node would write is ours to overwrite, and
 * from a workspace no one's edit: that would land as the node's change, with no copy kept. */
static bool may_replace(const struct restorer *restorer, const struct edit *edit, const struct version *now) {
    if (version_equal(&edit->before, &edit->after) || (now->mode && edit->traits & RESULT_MAY_BE_FOREIGN))
        return false;
    bool is_output = output_is_target(edit->path) || globs_match(restorer->node->outputs, edit->path);
    if (!restorer->on_workspace)
        return is_output;
    if (version_equal(now, &edit->before))
        return is_output || restorer->node->isolated;
    return (is_output || edit->traits & EDIT_IGNORED) &&
           (!now->mode || node_result_made(restorer->context, restorer->node, edit->path, now));
}

static bool plan_folder(struct restorer *restorer, const struct step *step) {
    struct stat status;
    if (fstatat(restorer->links.root, *step->edit.path ? step->edit.path : ".", &status,
                AT_SYMLINK_NOFOLLOW) == 0)
        return S_ISDIR(status.st_mode) || stop_at(restorer, step->path);
    g_array_append_vals(restorer->steps, step, 1);
    return true;
}

static bool plan_step(struct restorer *restorer, const struct edit *edit) {
    struct cache *cache = restorer->context->cache;
    struct step step = {.edit = *edit, .path = edit->path};
    const char *real = step.edit.path = locate(restorer, edit);
    if (!real || worktree_is_private(*real == '/' ? "" : real))
        return stop_at(restorer, edit->path);
    if (S_ISDIR(edit->after.mode))
        return plan_folder(restorer, &step);
    struct version now;
    if (!node_result_read(restorer->links.root, real, &now, NULL))
        return false;
    if (version_equal(&now, &edit->after)) {
        cache_touch(cache, &edit->after.digest);
        return true;
    }
    if (!may_replace(restorer, edit, &now) || (restorer->on_workspace && *real == '/' && now.mode))
        return stop_at(restorer, edit->path);
    step.content = edit->after.mode ? cache_get(cache, &edit->after.digest) : NULL;
    if (edit->after.mode && !step.content)
        return false;
    if (step.content)
        arena_adopt(restorer->arena, step.content, (GDestroyNotify)g_bytes_unref);
    if (S_ISLNK(edit->after.mode)) {
        struct subject target = files_subject(step.content);
        g_hash_table_insert(restorer->links.planned, (void *)real, g_strndup(target.bytes, target.size));
        restorer->folder = NULL;
    }
    step.displaces =
        !restorer->on_workspace && now.mode && !g_str_equal(now.digest.hex, edit->after.digest.hex);
    g_array_append_val(restorer->steps, step);
    return true;
}

static void note_stray(void *data, const struct output *output) {
    struct restorer *restorer = data;
    if (!output_is_target(output->path) && !(restorer->node->isolated && S_ISDIR(output->status->st_mode)) &&
        !edits_find(restorer->files, output->path) &&
        !(restorer->node->isolated && edits_find(restorer->files, output->real)))
        stop_at(restorer, output->path);
}

static bool names_only_its_files(const struct restorer *restorer) {
    for (int i = 0; i < restorer->node->outputs.count; i++) {
        const struct edit *edit = edits_find(restorer->files, restorer->node->outputs.items[i]);
        if (!edit || !S_ISREG(edit->after.mode) || strpbrk(edit->path, "*?[{\\"))
            return false;
    }
    return true;
}

/* Only running the node can tell whether it would remove a file that its result lacks, or leave it. */
static bool has_no_strays(struct restorer *restorer) {
    if (!names_only_its_files(restorer))
        outputs_walk(&(struct output_walk){restorer->links, restorer->context->skipped, note_stray, restorer},
                     restorer->node->outputs);
    return !restorer->obstacle;
}

/* It may be the only copy of someone's edit. */
static bool set_aside(struct restorer *restorer, const struct step *step) {
    const struct cache_context *context = restorer->context;
    if (!restorer->aside && context->run_folder) {
        g_autofree char *pattern =
            store_attempt_file(context->run_folder, "replaced", restorer->node->id, 1, "altered-XXXXXX");
        if (files_make_parent(pattern, NULL) && g_mkdtemp(pattern))
            restorer->aside = g_steal_pointer(&pattern);
    }
    if (!restorer->aside)
        return false;
    g_autofree char *from = g_canonicalize_filename(step->edit.path, context->project);
    g_autofree char *to = g_build_filename(restorer->aside, step->path, NULL);
    return files_make_parent(to, NULL) &&
           (rename(from, to) == 0 || (errno == EXDEV && files_copy(from, to, NULL)));
}

/* Its owner must be able to fill it. */
static bool make_folder(int root, const char *path, unsigned mode) {
    if (mkdirat(root, path, (mode & 0777) | S_IRWXU) == 0 || errno == EEXIST)
        return true;
    g_autofree char *above = errno == ENOENT && strchr(path, '/') ? g_path_get_dirname(path) : NULL;
    return above && make_folder(root, above, 0777) && mkdirat(root, path, (mode & 0777) | S_IRWXU) == 0;
}

static bool take_step(struct restorer *restorer, const struct step *step) {
    struct edit edit = step->edit;
    if (step->displaces && !set_aside(restorer, step))
        return stop_at(restorer, step->path);
    g_auto(Descriptor) top = *edit.path == '/' ? files_open_folder(AT_FDCWD, "/") : -1;
    int root = *edit.path == '/' ? top : restorer->links.root;
    edit.path += *edit.path == '/';
    if (S_ISDIR(edit.after.mode))
        return make_folder(root, edit.path, edit.after.mode);
    return step->content ? worktree_put(root, &edit, step->content, NULL)
                         : worktree_remove(root, edit.path, NULL);
}

/* Removals come first, to clear the way for a folder that replaces a file, and the reverse. */
static bool take_steps(struct restorer *restorer) {
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    for (int putting = 0; putting <= 1; putting++) {
        if (putting)
            worktree_prune(restorer->links.root, removed);
        for (guint i = 0; i < restorer->steps->len; i++) {
            const struct step *step = &g_array_index(restorer->steps, struct step, i);
            if ((step->edit.after.mode != 0) == putting && !take_step(restorer, step))
                return false;
            if (!step->edit.after.mode && *step->edit.path != '/')
                g_ptr_array_add(removed, (void *)step->edit.path);
        }
    }
    /* A link that is back may show files that were not in sight before. */
    return !g_hash_table_size(restorer->links.planned) || has_no_strays(restorer);
}

/* The files, or the folders if nothing else is amiss. */
static int count_steps(const GArray *steps) {
    int files = 0;
    for (guint i = 0; i < steps->len; i++)
        files += !S_ISDIR(g_array_index(steps, struct step, i).edit.after.mode);
    return files ?: (int)steps->len;
}

struct restoration node_result_restore(const struct cache_context *context, const struct node *node, int root,
                                       const struct node_result *result, bool pretend) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) planned = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    struct restorer restorer = {.context = context,
                                .node = node,
                                .files = result->files,
                                .on_workspace = node->isolated || root != context->tree,
                                .arena = arena,
                                .links = {context->project, root, planned},
                                .steps = steps};
    bool ok = has_no_strays(&restorer);
    for (size_t i = 0; ok && i < result->files.count; i++)
        ok = plan_step(&restorer, &result->files.items[i]);
    ok = ok && (pretend || take_steps(&restorer));
    return (struct restoration){ok ? count_steps(steps) : -1, restorer.obstacle, restorer.aside};
}
