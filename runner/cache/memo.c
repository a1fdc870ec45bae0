#include "runner/cache/memo.h"

#include "runner/cache/inputs.h"
#include "runner/cache/programs.h"
#include "runner/cache/stamps.h"
#include "runner/store/files.h"
#include "spec/plan/definition.h"

#include <string.h>
#include <unistd.h>

#define UNREADABLE_INPUT "one of its inputs cannot be read"

enum { FEW_FILES = 8 };

struct memo {
    const struct memo_site *site;
    const struct node *node;
    struct arena *arena;
    struct invocation *search; /* the folder and PATH by which the node finds its programs */
    struct sha256_ctx needs;
    struct key_parts parts;
    struct digest key, in_tree_digest;
    GTree *in_tree, *inputs; /* as found, and with the overlay; NULL if they could not be read */
    const char *absent;      /* a declared input that matches nothing, which is likelier a slip than meant */
    struct product found;
    GString *entry;              /* to store */
    struct key_parts afterwards; /* with the inputs as that leaves them */
    bool overlaid;
    GTree *outputs_before; /* their stamps */
    const char *aside;
    const char *obstacle; /* the path that kept the product from being restored */
};

static void add_text(struct sha256_ctx *sum, const char *text) {
    sha256_update(sum, strlen(text) + 1, (const uint8_t *)text);
}

struct memo *memo_new(const struct memo_site *site, const struct plan *plan, const struct node *node) {
    struct arena *arena = arena_new();
    struct memo *memo = ARENA_NEW(arena, struct memo, 1);
    g_autoptr(json_t) definition = node_definition(plan, node);
    g_autofree char *dir = g_canonicalize_filename(json_text(definition, "dir") ?: ".", plan->folder);
    *memo = (struct memo){.site = site,
                          .node = node,
                          .arena = arena,
                          .search = invocation_new(dir, environ),
                          .parts.recipe = key_recipe(node->id, definition)};
    const char *path = json_text(json_object_get(definition, "env"), "PATH");
    if (path)
        invocation_set(memo->search, "PATH", path);
    sha256_init(&memo->needs);
    return memo;
}

void memo_free(struct memo *memo) {
    g_clear_pointer(&memo->in_tree, g_tree_unref);
    g_clear_pointer(&memo->inputs, g_tree_unref);
    g_clear_pointer(&memo->outputs_before, g_tree_unref);
    invocation_free(memo->search);
    arena_free(memo->arena);
}

void memo_add_need(struct memo *memo, const char *status, const char *output, const char *files_digest) {
    add_text(&memo->needs, status);
    add_text(&memo->needs, output ?: "");
    add_text(&memo->needs, files_digest ?: "");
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
static const char *find_absent(const struct memo *memo) {
    const struct node *node = memo->node;
    bool any = false;
    for (int i = 0; i < node->n_declared_inputs; i++) {
        const char *glob = node->inputs.items[i];
        bool is_plain;
        g_autofree char *path = glob_fixed_part(glob, &is_plain);
        if (!is_plain && any)
            continue;
        bool found = is_plain ? g_tree_lookup(memo->inputs, path) ||
                                    faccessat(memo->site->tree, *path ? path : ".", F_OK, 0) == 0 ||
                                    matches_any(glob, memo->inputs)
                              : matches_any(glob, memo->inputs);
        if (is_plain && !found)
            return glob;
        any |= found;
    }
    return any || !node->n_declared_inputs ? NULL : node->inputs.items[0];
}

bool memo_read(struct memo *memo, struct edits overlay, bool may_block) {
    if ((!may_block && !memo_site_is_brief(memo->site, memo->node->inputs, true)) ||
        !programs_digest(memo->site, memo->search, memo->node->programs, may_block, &memo->parts.programs))
        return false;
    memo->in_tree = inputs_read(memo->site, memo->node->inputs);
    if (!memo->in_tree)
        return true;
    memo->overlaid = overlay.count;
    memo->inputs = overlay.count ? inputs_copy(memo->in_tree) : g_tree_ref(memo->in_tree);
    inputs_overlay(memo->inputs, memo->node->inputs, overlay);
    memo->in_tree_digest = inputs_digest(memo->in_tree);
    memo->parts.inputs = overlay.count ? inputs_digest(memo->inputs) : memo->in_tree_digest;
    memo->parts.needs = digest_finish(&memo->needs);
    memo->absent = find_absent(memo);
    memo->key = memo->absent ? memo->key : key_of(&memo->parts);
    return true;
}

bool memo_find_is_brief(const struct memo *memo) {
    return cache_is_small(memo->site->cache, &memo->key);
}

const struct product *memo_find(struct memo *memo) {
    struct cache *cache = memo->site->cache;
    if (!memo->in_tree)
        return NULL;
    g_autoptr(json_t) entry = memo->absent ? NULL : get_entry(cache, &memo->key);
    /* A resume needs the list, even of a node that is never stored. */
    if (entry && !memo->overlaid)
        cache_touch(cache, &memo->in_tree_digest);
    else
        inputs_remember(cache, memo->in_tree);
    if (!json_text(entry, "output"))
        return NULL;
    memo->found =
        (struct product){arena_string(memo->arena, json_text(entry, "output")),
                         (int)CLAMP(json_integer_value(json_object_get(entry, "newlines")), 0, G_MAXUINT16),
                         edits_decode(memo->arena, json_object_get(entry, "files")),
                         digest_from_hex(json_text(entry, "digest"))};
    return &memo->found;
}

const char *memo_key(const struct memo *memo) {
    return *memo->key.hex ? memo->key.hex : NULL;
}

const char *memo_inputs(const struct memo *memo) {
    return memo->in_tree ? memo->in_tree_digest.hex : NULL;
}

const struct key_parts *memo_parts(const struct memo *memo) {
    return &memo->parts;
}

const char *memo_absent(const struct memo *memo) {
    return memo->absent;
}

/* An output that is missing or small may have to be restored, whatever its size. */
bool memo_restore_is_brief(const struct memo *memo) {
    struct edits files = memo->found.files;
    bool is_brief = files.count <= FEW_FILES && memo_site_is_brief(memo->site, memo->node->outputs, false);
    for (size_t i = 0; is_brief && i < files.count; i++)
        is_brief = !S_ISLNK(files.items[i].after.mode) &&
                   cache_is_small(memo->site->cache, &files.items[i].after.digest);
    return is_brief;
}

int memo_restore(struct memo *memo, int root, bool pretend) {
    struct restoration done = product_restore(memo->site, memo->node, root, &memo->found, pretend);
    memo->obstacle = arena_take(memo->arena, done.obstacle);
    memo->aside = arena_take(memo->arena, done.aside);
    if (done.count >= 0 && !memo->node->isolated)
        product_follow_links(memo->site, &memo->found);
    return done.count;
}

const char *memo_aside(const struct memo *memo) {
    return memo->aside;
}

char *memo_explain(const struct memo *memo) {
    if (!memo->inputs)
        return g_strdup(UNREADABLE_INPUT);
    if (memo->absent)
        return g_strdup_printf("its input %s matches no file, so it is not cached", memo->absent);
    if (memo->obstacle)
        return g_strdup_printf("%s is not as its cached result expects", memo->obstacle);
    return key_explain(memo->site->cache, memo->node->id, &memo->parts, memo->inputs);
}

void memo_note_outputs(struct memo *memo) {
    g_clear_pointer(&memo->outputs_before, g_tree_unref);
    memo->outputs_before = inputs_stamp(memo->site, memo->node->outputs);
}

static void mark_unwritten(const struct memo *memo, struct edits files) {
    if (!memo->outputs_before || !g_tree_nnodes(memo->outputs_before))
        return;
    g_autoptr(GTree) now = inputs_stamp(memo->site, memo->node->outputs);
    for (size_t i = 0; i < files.count; i++)
        if (inputs_same_stamp(memo->outputs_before, now, files.items[i].path))
            files.items[i].before = files.items[i].after;
}

static GString *encode_entry(const struct product *product, const struct digest keys[2]) {
    g_autoptr(json_t) files = edits_encode(product->files);
    GString *text = g_string_new("{");
    json_put_text(text, "output", product->output ?: "");
    g_string_append_printf(text, ",\"newlines\":%d", product->newlines);
    json_put_text(text, "digest", product->digest.hex);
    json_put(text, "files", files);
    if (!g_str_equal(keys[0].hex, keys[1].hex)) {
        json_put_text(text, "key_before", keys[0].hex);
        json_put_text(text, "key_after", keys[1].hex);
    }
    return g_string_append_c(text, '}');
}

static char *describe_touched_input(const struct memo *memo) {
    /* On a view the node writes none of the tree's files, so there any change is someone else's. */
    struct globs written = memo->node->isolated ? (struct globs){0} : memo->node->outputs;
    g_autoptr(GTree) now = inputs_stamp(memo->site, memo->node->inputs);
    if (!now)
        return g_strdup(UNREADABLE_INPUT);
    g_autoptr(GPtrArray) paths = stamps_compare(memo->in_tree, now);
    for (guint i = 0; i < paths->len; i++)
        if (!globs_match(written, paths->pdata[i]))
            return g_strdup_printf("its input %s changed while it ran", (const char *)paths->pdata[i]);
    return NULL;
}

static void free_text(void *text) {
    g_string_free(text, true);
}

char *memo_prepare(struct memo *memo, const struct product *product) {
    if (!memo->inputs)
        return g_strdup(UNREADABLE_INPUT);
    char *objection = memo->absent ? g_strdup_printf("its input %s matched no file", memo->absent)
                                   : describe_touched_input(memo);
    if (objection)
        return objection;
    mark_unwritten(memo, product->files);
    /* A node that writes among its own inputs is up to date once it has, so that state has the entry too. */
    g_autoptr(GTree) inputs = inputs_copy(memo->inputs);
    inputs_overlay(inputs, memo->node->inputs, product->files);
    memo->afterwards = memo->parts;
    memo->afterwards.inputs = inputs_digest(inputs);
    if (!g_str_equal(memo->afterwards.inputs.hex, memo->in_tree_digest.hex))
        inputs_remember(memo->site->cache, inputs);
    const struct digest keys[] = {memo->key, key_of(&memo->afterwards)};
    memo->entry = arena_adopt(memo->arena, encode_entry(product, keys), free_text);
    return NULL;
}

bool memo_store_is_brief(const struct memo *memo) {
    return memo->entry->len <= CACHE_LARGEST_SMALL;
}

void memo_store(struct memo *memo) {
    struct cache *cache = memo->site->cache;
    struct digest key_after = key_of(&memo->afterwards);
    cache_put_copy(cache, &memo->key, memo->entry->str, memo->entry->len);
    if (!g_str_equal(memo->key.hex, key_after.hex))
        cache_put_copy(cache, &key_after, memo->entry->str, memo->entry->len);
    key_remember(cache, memo->node->id, &memo->afterwards, NULL);
}

void memo_forget(const struct memo_site *site, const char *key) {
    cache_flush(site->cache);
    struct digest name = digest_from_hex(key);
    g_autoptr(json_t) entry = get_entry(site->cache, &name);
    const char *names[] = {key, json_text(entry, "key_before"), json_text(entry, "key_after")};
    for (size_t i = 0; entry && i < G_N_ELEMENTS(names) && names[i]; i++) {
        name = digest_from_hex(names[i]);
        cache_put_copy(site->cache, &name, "{}", 2);
    }
    cache_flush(site->cache);
}
