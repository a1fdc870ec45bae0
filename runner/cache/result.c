#include "runner/cache/result.h"

#include "runner/cache/inputs.h"
#include "runner/cache/key.h"
#include "runner/cache/outputs.h"
#include "runner/store/files.h"
#include "runner/tree/index.h"
#include "runner/tree/worktree.h"

#include <string.h>

struct gathering {
    const struct cache_context *context;
    const struct node *node;
    struct arena *arena;
    GTree *found; /* path → struct finding */
};

struct finding {
    struct edit edit;
    const char *real;
    bool is_changed, is_unwritten;
};

static struct finding *add_finding(const struct gathering *gathering, const char *path, const char *real) {
    struct finding *finding = g_new0(struct finding, 1);
    finding->edit.path = arena_string(gathering->arena, path);
    finding->real = g_str_equal(path, real) ? finding->edit.path : arena_string(gathering->arena, real);
    g_tree_insert(gathering->found, g_strdup(path), finding);
    return finding;
}

static void add_output(void *data, const struct output *output) {
    const struct gathering *gathering = data;
    const struct stat *status = output->status;
    bool isolated = gathering->node->isolated;
    /* A change lists its files where they really are. */
    const char *path = isolated && *output->real != '/' ? output->real : output->path;
    bool is_old = !file_touched_since(status, gathering->context->opened_at);
    if (g_tree_lookup(gathering->found, path) ||
        (S_ISDIR(status->st_mode) ? isolated : is_old && output_is_target(path)))
        return;
    struct finding *finding = add_finding(gathering, path, output->real);
    finding->is_unwritten =
        isolated || (is_old && !S_ISDIR(status->st_mode) && (output->linked_at || S_ISLNK(status->st_mode)));
    if (output_is_target(path) || !file_touched_since(status, output->linked_at))
        finding->edit.traits = RESULT_MAY_BE_FOREIGN;
    if (S_ISDIR(status->st_mode))
        finding->edit.after = (struct version){status->st_mode & (S_IFMT | 0777), digest_of("", 0)};
}

static struct digest digest_files(const struct cache_context *context, struct edits files,
                                  bool follows_links) {
    g_autoptr(GString) listing = g_string_new(NULL);
    for (size_t i = 0; i < files.count; i++) {
        const struct edit *edit = &files.items[i];
        if (output_is_target(edit->path))
            continue;
        /* Only the bit that git keeps, since the rest follows each machine's umask. */
        g_string_append_printf(listing, "%o %s %s%c", edit->after.mode & (S_IFMT | S_IXUSR),
                               edit->after.digest.hex, edit->path, '\0');
        if (follows_links && S_ISLNK(edit->after.mode))
            g_string_append(listing, inputs_digest_file(context, edit->path).hex);
    }
    return digest_of(listing->str, listing->len);
}

void node_result_follow_links(const struct cache_context *context, struct node_result *result) {
    for (size_t i = 0; i < result->files.count; i++) {
        if (S_ISLNK(result->files.items[i].after.mode)) {
            result->digest = digest_files(context, result->files, true);
            return;
        }
    }
}

bool node_result_read(int root, const char *real, struct version *version, GBytes **content) {
    g_auto(Descriptor) top = *real == '/' ? files_open_folder(AT_FDCWD, "/") : -1;
    return worktree_read(*real == '/' ? top : root, real + (*real == '/'), version, content, NULL);
}

bool node_result_made(const struct cache_context *context, const struct node *node, const char *path,
                      const struct version *version) {
    struct digest name = key_of_creation(node->id, path, &version->digest), note;
    return cache_get_note(context->cache, &name, &note);
}

/* A file that the node only edited may hold someone else's work. */
static void note_if_made(const struct cache_context *context, const struct node *node,
                         const struct edit *edit) {
    struct digest name = key_of_creation(node->id, edit->path, &edit->after.digest);
    if (!edit->before.mode || node_result_made(context, node, edit->path, &edit->before))
        cache_put_note(context->cache, &name, &edit->after.digest);
}

bool node_result_gather(const struct cache_context *context, const struct node *node, int root,
                        struct edits change, bool keep, struct arena *arena, struct node_result *result) {
    g_autoptr(GTree) found = path_tree_new(g_free);
    struct gathering gathering = {context, node, arena, found};
    for (size_t i = 0; i < change.count; i++) {
        struct finding *finding = add_finding(&gathering, change.items[i].path, change.items[i].path);
        *finding = (struct finding){change.items[i], finding->real, .is_changed = true};
        finding->edit.path = finding->real;
    }
    outputs_walk(
        &(struct output_walk){{context->project, root, NULL}, context->skipped, add_output, &gathering},
        node->outputs);
    result->files = (struct edits){ARENA_NEW(arena, struct edit, (size_t)g_tree_nnodes(found)), 0};
    bool sound = true;
    for (GTreeNode *each = g_tree_node_first(found); each; each = g_tree_node_next(each)) {
        const struct finding *finding = g_tree_node_value(each);
        struct edit *edit = &result->files.items[result->files.count++];
        *edit = finding->edit;
        sound &= !edit_is_gitlink(edit);
        if (S_ISDIR(edit->after.mode) || edit_is_gitlink(edit))
            continue;
        g_autoptr(GBytes) content = NULL;
        sound &=
            node_result_read(root, finding->real, &edit->after, keep || context->mask ? &content : NULL) &&
            !mask_finds(context->mask, files_subject(content));
        if (finding->is_unwritten)
            edit->before = edit->after;
        if (keep && sound && content)
            cache_put(context->cache, &edit->after.digest, &edit->after.digest, content);
        if (keep && sound && content && finding->is_changed)
            note_if_made(context, node, edit);
    }
    result->digest = digest_files(context, result->files, !node->isolated);
    return sound;
}
