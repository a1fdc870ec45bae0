#include "runner/tree/draft.h"

#include "runner/tree/blobs.h"
#include "runner/tree/sparse.h"
#include "runner/tree/submodule.h"
#include "runner/tree/worktree.h"

struct draft_tree {
    const struct project *project;
    struct arena *arena;
    bool on_tree;
    GHashTable *files;   /* path → struct drafted */
    GHashTable *folders; /* those that hold one of them */
    GHashTable *index;   /* git's, once a sparse checkout has called for it */
    unsigned layers;
};

struct drafted {
    struct edit edit;
    const struct change *writer;
};

struct draft_tree *draft_new(const struct project *project, struct arena *arena, bool on_tree) {
    GDestroyNotify free_table = (GDestroyNotify)g_hash_table_unref;
    struct draft_tree draft = {
        .project = project,
        .arena = arena,
        .on_tree = on_tree,
        .files = arena_adopt(arena, g_hash_table_new(g_str_hash, g_str_equal), free_table),
        .folders =
            arena_adopt(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), free_table)};
    return arena_copy(arena, &draft, sizeof draft);
}

/* NULL unless a sparse checkout leaves the file out. */
static GBytes *read_left_out(struct draft_tree *draft, const char *path, struct version *version) {
    const struct project *project = draft->project;
    struct repository repository = {.git = {.dir = project->root, .git_dir = project->git_dir}};
    if (!draft->index && sparse_is_used(project))
        draft->index = repository_read_index(draft->arena, &repository.git, NULL);
    const struct index_entry *entry = draft->index ? sparse_entry(draft->index, project->tree, path) : NULL;
    return entry ? sparse_read(&repository, entry, path, version, NULL) : NULL;
}

bool draft_read(struct draft_tree *draft, const struct edit *edit, struct version *version) {
    const struct project *project = draft->project;
    const struct drafted *file = g_hash_table_lookup(draft->files, edit->path);
    *version = file ? file->edit.after : edit->before;
    if (file || !draft->on_tree)
        return true;
    if (edit_is_gitlink(edit))
        return submodule_fits(&(struct git){.dir = project->root, .git_dir = ".git"}, edit, project->blobs);
    g_autoptr(GBytes) content = NULL;
    if (!worktree_read(project->tree, edit->path, version, &content, NULL))
        return false;
    if (!content && edit->before.mode)
        content = read_left_out(draft, edit->path, version);
    return !content || version_equal(version, &edit->before) ||
           blob_store(project, &version->digest, content, NULL);
}

GBytes *draft_peek(const struct draft_tree *draft, const char *path) {
    const struct drafted *file = g_hash_table_lookup(draft->files, path);
    struct stat status;
    if (file)
        return S_ISREG(file->edit.after.mode)
                   ? blob_load(draft->project->blobs, &file->edit.after.digest, NULL)
                   : NULL;
    return worktree_stat(draft->project->tree, path, &status) && S_ISREG(status.st_mode)
               ? worktree_content(draft->project->tree, path, &status)
               : NULL;
}

const struct change *draft_writer(const struct draft_tree *draft, const char *path) {
    const struct drafted *file = g_hash_table_lookup(draft->files, path);
    return file ? file->writer : NULL;
}

void draft_list_added(const struct draft_tree *draft, GPtrArray *paths) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, draft->files);
    for (const struct drafted *file; g_hash_table_iter_next(&files, NULL, (void **)&file);)
        if (!file->edit.before.mode && S_ISREG(file->edit.after.mode) && !(file->edit.traits & EDIT_IGNORED))
            g_ptr_array_add(paths, g_strdup(file->edit.path));
}

struct clearing {
    const struct draft_tree *draft;
    struct edits edits;
    bool is_blocked;
};

/* What the path will have been made by the draft and the edits; NULL if it will be as in the tree. */
static const struct version *find_final(const struct clearing *clearing, const char *path) {
    const struct edit *edit = edits_find(clearing->edits, path);
    const struct drafted *file = edit ? NULL : g_hash_table_lookup(clearing->draft->files, path);
    return edit ? &edit->after : file ? &file->edit.after : NULL;
}

static void note_obstacle(void *data, const char *path) {
    struct clearing *clearing = data;
    const struct version *final = find_final(clearing, path);
    clearing->is_blocked |= !final || final->mode;
}

static void note_drafted_below(struct clearing *clearing, const char *folder) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, clearing->draft->files);
    for (const char *path; g_hash_table_iter_next(&files, (void **)&path, NULL);)
        if (g_str_has_prefix(path, folder) && path[strlen(folder)] == '/')
            note_obstacle(clearing, path);
}

static bool has_room(struct clearing *clearing, const char *path, GHashTable *cleared) {
    int tree = clearing->draft->on_tree ? clearing->draft->project->tree : -1;
    struct stat status;
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (!g_hash_table_add(cleared, g_strdup(above)))
            break;
        const struct version *final = find_final(clearing, above);
        if (final ? final->mode && final->mode != MODE_GITLINK
                  : tree >= 0 && worktree_stat(tree, above, &status) && !S_ISDIR(status.st_mode))
            return false;
    }
    if (g_hash_table_lookup(clearing->draft->folders, path))
        note_drafted_below(clearing, path);
    return (tree < 0 || !worktree_stat(tree, path, &status) || !S_ISDIR(status.st_mode) ||
            worktree_list(tree, path, note_obstacle, clearing, NULL)) &&
           !clearing->is_blocked;
}

const char *draft_find_blocked(struct draft_tree *draft, struct edits edits) {
    g_autoptr(GHashTable) cleared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (edit->after.mode && !edit_is_gitlink(edit) &&
            (!edit->before.mode || edit->traits & EDIT_IGNORED) &&
            !has_room(&(struct clearing){draft, edits, false}, edit->path, cleared))
            return edit->path;
    return NULL;
}

static void note_folders(struct draft_tree *draft, const char *path) {
    g_autofree char *above = g_strdup(path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (!g_hash_table_add(draft->folders, g_strdup(above)))
            return;
    }
}

void draft_write(struct draft_tree *draft, const struct change *writer, struct edits edits) {
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        struct drafted *file = g_hash_table_lookup(draft->files, edit->path);
        if (!file) {
            file = arena_copy(draft->arena, &(struct drafted){.edit = *edit}, sizeof *file);
            g_hash_table_insert(draft->files, (void *)edit->path, file);
            note_folders(draft, edit->path);
        }
        file->edit.after = edit->after;
        file->edit.layer = draft->layers;
        file->edit.traits &= edit->traits;
        file->writer = writer;
    }
    draft->layers++;
}

struct edits draft_edits(const struct draft_tree *draft) {
    struct edits edits = {ARENA_NEW(draft->arena, struct edit, g_hash_table_size(draft->files)), 0};
    GHashTableIter files;
    g_hash_table_iter_init(&files, draft->files);
    for (const struct drafted *file; g_hash_table_iter_next(&files, NULL, (void **)&file);)
        edits.items[edits.count++] = file->edit;
    edits_sort(edits);
    return edits;
}
