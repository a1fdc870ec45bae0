#include "runner/cache/entry.h"

#include "runner/cache/inputs.h"
#include "runner/cache/programs.h"
#include "runner/cache/stamps.h"
#include "runner/store/files.h"
#include "spec/plan/definition.h"

#include <string.h>
#include <unistd.h>

#define UNREADABLE_INPUT "one of its inputs cannot be read"

enum { FEW_FILES = 8 };

struct cache_entry {
    const struct cache_context *context;
    const struct node *node;
    struct arena *arena;
    struct invocation *search; /* the folder and PATH by which the node finds its programs */
    struct sha256_ctx needs;
    struct key_parts parts;
    struct digest key, in_tree_digest;
    GTree *in_tree, *inputs; /* as found, and with the overlay; NULL if they could not be read */
    const char *absent;      /* a declared input that matches nothing, which is likelier a slip than meant */
    struct node_result found;
    GString *stored;             /* to store */
    struct key_parts afterwards; /* with the inputs as that leaves them */
    bool overlaid;
    GTree *outputs_before; /* their stamps */
    const char *aside;
    const char *obstacle; /* the path that kept the result from being restored */
};

static void add_text(struct sha256_ctx *sum, const char *text) {
    sha256_update(sum, strlen(text) + 1, (const uint8_t *)text);
}

struct cache_entry *cache_entry_new(const struct cache_context *context, const struct plan *plan,
                                    const struct node *node) {
    struct arena *arena = arena_new();
    struct cache_entry *entry = ARENA_NEW(arena, struct cache_entry, 1);
    g_autoptr(json_t) definition = node_definition(plan, node);
    g_autofree char *dir = g_canonicalize_filename(json_text(definition, "dir") ?: ".", plan->folder);
    *entry = (struct cache_entry){.context = context,
                                  .node = node,
                                  .arena = arena,
                                  .search = invocation_new(dir, environ),
                                  .parts.command = key_command_hash(node->id, definition)};
    const char *path = json_text(json_object_get(definition, "env"), "PATH");
    if (path)
        invocation_set(entry->search, "PATH", path);
    sha256_init(&entry->needs);
    return entry;
}

void cache_entry_free(struct cache_entry *entry) {
    g_clear_pointer(&entry->in_tree, g_tree_unref);
    g_clear_pointer(&entry->inputs, g_tree_unref);
    g_clear_pointer(&entry->outputs_before, g_tree_unref);
    invocation_free(entry->search);
    arena_free(entry->arena);
}

void cache_entry_add_need(struct cache_entry *entry, const char *status, const char *output,
                          const char *files_digest) {
    add_text(&entry->needs, status);
    add_text(&entry->needs, output ?: "");
    add_text(&entry->needs, files_digest ?: "");
}

static json_t *get_entry(struct cache *cache, const struct digest *key) {
    g_autoptr(GBytes) content = cache_get(cache, key);
    return content ? json_parse(files_subject(content).bytes, files_subject(content).size, NULL) : NULL;
}

static bool matches_any(const char *glob, GTree *inputs) {
    for (GTreeNode *each = g_tree_node_first(inputs); each; each = g_tree_node_next(each))
        if (glob_matches(glob, g_tree_node_key(each)))
            return true;
    return false;
}

/* A plain path that is not there, or the first pattern if none of them matches a file. */
static const char *find_absent(const struct cache_entry *entry) {
    const struct node *node = entry->node;
    bool any = false;
    for (int i = 0; i < node->n_declared_inputs; i++) {
        const char *glob = node->inputs.items[i];
        bool is_plain;
        g_autofree char *path = glob_fixed_part(glob, &is_plain);
        if (!is_plain && any)
            continue;
        bool found = is_plain ? g_tree_lookup(entry->inputs, path) ||
                                    faccessat(entry->context->tree, *path ? path : ".", F_OK, 0) == 0 ||
                                    matches_any(glob, entry->inputs)
                              : matches_any(glob, entry->inputs);
        if (is_plain && !found)
            return glob;
        any |= found;
    }
    return any || !node->n_declared_inputs ? NULL : node->inputs.items[0];
}

bool cache_entry_read(struct cache_entry *entry, struct edits overlay, bool may_block) {
    if ((!may_block && !cache_context_is_brief(entry->context, entry->node->inputs, true)) ||
        !programs_digest(entry->context, entry->search, entry->node->programs, may_block,
                         &entry->parts.programs))
        return false;
    entry->in_tree = inputs_read(entry->context, entry->node->inputs);
    if (!entry->in_tree)
        return true;
    entry->overlaid = overlay.count;
    entry->inputs = overlay.count ? inputs_copy(entry->in_tree) : g_tree_ref(entry->in_tree);
    inputs_overlay(entry->inputs, entry->node->inputs, overlay);
    entry->in_tree_digest = inputs_digest(entry->in_tree);
    entry->parts.inputs = overlay.count ? inputs_digest(entry->inputs) : entry->in_tree_digest;
    entry->parts.needs = digest_finish(&entry->needs);
    entry->absent = find_absent(entry);
    entry->key = entry->absent ? entry->key : key_of(&entry->parts);
    return true;
}

bool cache_entry_find_is_brief(const struct cache_entry *entry) {
    return cache_is_small(entry->context->cache, &entry->key);
}

const struct node_result *cache_entry_find(struct cache_entry *entry) {
    struct cache *cache = entry->context->cache;
    if (!entry->in_tree)
        return NULL;
    g_autoptr(json_t) stored = entry->absent ? NULL : get_entry(cache, &entry->key);
    /* A resume needs the list, even of a node that is never stored. */
    if (stored && !entry->overlaid)
        cache_touch(cache, &entry->in_tree_digest);
    else
        inputs_remember(cache, entry->in_tree);
    if (!json_text(stored, "output"))
        return NULL;
    entry->found = (struct node_result){
        arena_string(entry->arena, json_text(stored, "output")),
        (int)CLAMP(json_integer_value(json_object_get(stored, "newlines")), 0, G_MAXUINT16),
        edits_decode(entry->arena, json_object_get(stored, "files")),
        digest_from_hex(json_text(stored, "digest"))};
    return &entry->found;
}

const char *cache_entry_key(const struct cache_entry *entry) {
    return *entry->key.hex ? entry->key.hex : NULL;
}

const char *cache_entry_inputs(const struct cache_entry *entry) {
    return entry->in_tree ? entry->in_tree_digest.hex : NULL;
}

const struct key_parts *cache_entry_parts(const struct cache_entry *entry) {
    return &entry->parts;
}

const char *cache_entry_absent(const struct cache_entry *entry) {
    return entry->absent;
}

/* An output that is missing or small may have to be restored, whatever its size. */
bool cache_entry_restore_is_brief(const struct cache_entry *entry) {
    struct edits files = entry->found.files;
    bool is_brief =
        files.count <= FEW_FILES && cache_context_is_brief(entry->context, entry->node->outputs, false);
    for (size_t i = 0; is_brief && i < files.count; i++)
        is_brief = !S_ISLNK(files.items[i].after.mode) &&
                   cache_is_small(entry->context->cache, &files.items[i].after.digest);
    return is_brief;
}

int cache_entry_restore(struct cache_entry *entry, int root, bool pretend) {
    struct restoration done = node_result_restore(entry->context, entry->node, root, &entry->found, pretend);
    entry->obstacle = arena_take(entry->arena, done.obstacle);
    entry->aside = arena_take(entry->arena, done.aside);
    if (done.count >= 0 && !entry->node->isolated)
        node_result_follow_links(entry->context, &entry->found);
    return done.count;
}

const char *cache_entry_aside(const struct cache_entry *entry) {
    return entry->aside;
}

char *cache_entry_explain(const struct cache_entry *entry) {
    if (!entry->inputs)
        return g_strdup(UNREADABLE_INPUT);
    if (entry->absent)
        return g_strdup_printf("its input %s matches no file, so it is not cached", entry->absent);
    if (entry->obstacle)
        return g_strdup_printf("%s is not as its cached result expects", entry->obstacle);
    return key_explain(entry->context->cache, entry->node->id, &entry->parts, entry->inputs);
}

void cache_entry_note_outputs(struct cache_entry *entry) {
    g_clear_pointer(&entry->outputs_before, g_tree_unref);
    entry->outputs_before = inputs_stamp(entry->context, entry->node->outputs);
}

static void mark_unwritten(const struct cache_entry *entry, struct edits files) {
    if (!entry->outputs_before || !g_tree_nnodes(entry->outputs_before))
        return;
    g_autoptr(GTree) now = inputs_stamp(entry->context, entry->node->outputs);
    for (size_t i = 0; i < files.count; i++)
        if (inputs_same_stamp(entry->outputs_before, now, files.items[i].path))
            files.items[i].before = files.items[i].after;
}

static GString *encode_entry(const struct node_result *result, const struct digest keys[2]) {
    g_autoptr(json_t) files = edits_encode(result->files);
    GString *text = g_string_new("{");
    json_put_text(text, "output", result->output ?: "");
    g_string_append_printf(text, ",\"newlines\":%d", result->newlines);
    json_put_text(text, "digest", result->digest.hex);
    json_put(text, "files", files);
    if (!g_str_equal(keys[0].hex, keys[1].hex)) {
        json_put_text(text, "key_before", keys[0].hex);
        json_put_text(text, "key_after", keys[1].hex);
    }
    return g_string_append_c(text, '}');
}

static char *describe_touched_input(const struct cache_entry *entry) {
    /* On a workspace the node writes none of the tree's files, so there any change is someone else's. */
    struct globs written = entry->node->isolated ? (struct globs){0} : entry->node->outputs;
    g_autoptr(GTree) now = inputs_stamp(entry->context, entry->node->inputs);
    if (!now)
        return g_strdup(UNREADABLE_INPUT);
    g_autoptr(GPtrArray) paths = stamps_compare(entry->in_tree, now);
    for (guint i = 0; i < paths->len; i++)
        if (!globs_match(written, paths->pdata[i]))
            return g_strdup_printf("its input %s changed while it ran", (const char *)paths->pdata[i]);
    return NULL;
}

static void free_text(void *text) {
    g_string_free(text, true);
}

char *cache_entry_prepare(struct cache_entry *entry, const struct node_result *result) {
    if (!entry->inputs)
        return g_strdup(UNREADABLE_INPUT);
    char *objection = entry->absent ? g_strdup_printf("its input %s matched no file", entry->absent)
                                    : describe_touched_input(entry);
    if (objection)
        return objection;
    mark_unwritten(entry, result->files);
    /* A node that writes among its own inputs is up to date once it has, so that state has the entry too. */
    g_autoptr(GTree) inputs = inputs_copy(entry->inputs);
    inputs_overlay(inputs, entry->node->inputs, result->files);
    entry->afterwards = entry->parts;
    entry->afterwards.inputs = inputs_digest(inputs);
    if (!g_str_equal(entry->afterwards.inputs.hex, entry->in_tree_digest.hex))
        inputs_remember(entry->context->cache, inputs);
    const struct digest keys[] = {entry->key, key_of(&entry->afterwards)};
    entry->stored = arena_adopt(entry->arena, encode_entry(result, keys), free_text);
    return NULL;
}

bool cache_entry_store_is_brief(const struct cache_entry *entry) {
    return entry->stored->len <= CACHE_LARGEST_SMALL;
}

void cache_entry_store(struct cache_entry *entry) {
    struct cache *cache = entry->context->cache;
    struct digest key_after = key_of(&entry->afterwards);
    cache_put_copy(cache, &entry->key, entry->stored->str, entry->stored->len);
    if (!g_str_equal(entry->key.hex, key_after.hex))
        cache_put_copy(cache, &key_after, entry->stored->str, entry->stored->len);
    key_remember(cache, entry->node->id, &entry->afterwards, NULL);
}

void cache_entry_forget(const struct cache_context *context, const char *key) {
    cache_flush(context->cache);
    struct digest name = digest_from_hex(key);
    g_autoptr(json_t) stored = get_entry(context->cache, &name);
    const char *names[] = {key, json_text(stored, "key_before"), json_text(stored, "key_after")};
    for (size_t i = 0; stored && i < G_N_ELEMENTS(names) && names[i]; i++) {
        name = digest_from_hex(names[i]);
        cache_put_copy(context->cache, &name, "{}", 2);
    }
    cache_flush(context->cache);
}
