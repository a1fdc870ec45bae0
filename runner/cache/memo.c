#include "runner/cache/memo.h"

#include "runner/cache/inputs.h"
#include "runner/store/files.h"
#include "runner/store/store.h"
#include "runner/workspace/worktree.h"
#include "spec/plan/definition.h"
#include "spec/text/path.h"

#include <string.h>
#include <unistd.h>

/* Changes whenever a key or an entry comes to mean something else. */
#define KEY_VERSION "fleetrun memo 1"

enum { SHORT_DIGEST = 16, FEW_FILES = 8, SMALL_FILE = 32 << 10 };

struct memo {
    const struct memo_site *site;
    const struct node *node;
    struct arena *arena;
    struct digest recipe;
    struct sha256_ctx needs;
    struct digest needs_digest, key;
    GTree *in_tree, *inputs; /* as found, and with the overlay; NULL if they could not be read */
    const char *absent;      /* a declared input that matches nothing, which is likelier a slip than meant */
    struct product found;
    json_t *untouched;     /* a set of the found outputs that the node did not write */
    GTree *outputs_before; /* their stamps */
    const char *obstacle;  /* the path that kept the product from being restored */
};

struct memo_site memo_site_open(const struct plan *plan, const struct mask *mask, bool read_only) {
    g_autofree char *root = project_root(plan->folder);
    g_autofree char *dir =
        plan->cache.dir ? g_strdup(plan->cache.dir) : g_build_filename(root, STORE_FOLDER, "cache", NULL);
    g_autofree char *own = g_build_filename(dir, CACHE_FOLDER, NULL);
    return (struct memo_site){cache_open(dir, plan->cache.max_size, read_only),
                              files_open_folder(AT_FDCWD, plan->project),
                              g_strdup(path_within(plan->project, own)), mask};
}

void memo_site_close(struct memo_site *site) {
    if (!site->cache)
        return;
    cache_close(g_steal_pointer(&site->cache));
    descriptor_close(&site->tree);
    g_free(site->skipped);
}

bool memo_site_is_brief(const struct memo_site *site, struct globs globs, bool may_be_absent) {
    bool is_brief = site->cache && globs.count <= FEW_FILES;
    for (int i = 0; is_brief && i < globs.count; i++) {
        struct stat status;
        g_autofree char *path = glob_fixed_part(globs.items[i], &is_brief);
        is_brief = is_brief && *path &&
                   (fstatat(site->tree, path, &status, 0) == 0
                        ? S_ISREG(status.st_mode) && status.st_size <= SMALL_FILE
                        : may_be_absent);
    }
    return is_brief;
}

static void add_text(struct sha256_ctx *sum, const char *text) {
    sha256_update(sum, strlen(text) + 1, (const uint8_t *)text);
}

struct memo *memo_new(const struct memo_site *site, const struct plan *plan, const struct node *node) {
    struct arena *arena = arena_new();
    struct memo *memo = ARENA_NEW(arena, struct memo, 1);
    *memo = (struct memo){.site = site, .node = node, .arena = arena};
    g_autoptr(json_t) definition = node_definition(plan, node);
    g_autoptr(GString) text = g_string_new(KEY_VERSION);
    json_put_text(text, NULL, node->id);
    const char *key;
    json_t *value;
    json_object_foreach(definition, key, value) {
        if (!definition_key_is_limit(key))
            json_put(text, key, value);
    }
    memo->recipe = digest_of(text->str, text->len);
    sha256_init(&memo->needs);
    return memo;
}

void memo_free(struct memo *memo) {
    g_clear_pointer(&memo->in_tree, g_tree_unref);
    g_clear_pointer(&memo->inputs, g_tree_unref);
    g_clear_pointer(&memo->outputs_before, g_tree_unref);
    json_decref(memo->untouched);
    arena_free(memo->arena);
}

void memo_add_need(struct memo *memo, const char *status, const char *output, const char *files_digest) {
    add_text(&memo->needs, status);
    add_text(&memo->needs, output ?: "");
    add_text(&memo->needs, files_digest ?: "");
}

static struct digest key_of(const struct memo *memo, GTree *inputs) {
    struct sha256_ctx sum;
    sha256_init(&sum);
    add_text(&sum, memo->recipe.hex);
    add_text(&sum, memo->needs_digest.hex);
    for (GTreeNode *each = g_tree_node_first(inputs); each; each = g_tree_node_next(each)) {
        const struct input *input = g_tree_node_value(each);
        add_text(&sum, g_tree_node_key(each));
        add_text(&sum, input->digest.hex);
        add_text(&sum, input->executable ? "x" : "");
    }
    return digest_finish(&sum);
}

static json_t *get_json(const struct memo *memo, struct digest name) {
    g_autoptr(GBytes) content = cache_get(memo->site->cache, &name);
    return content ? json_parse(files_subject(content).bytes, files_subject(content).size, NULL) : NULL;
}

static void put_text(const struct memo *memo, struct digest name, const GString *text) {
    g_autoptr(GBytes) content = g_bytes_new(text->str, text->len);
    struct digest sum = digest_of(text->str, text->len);
    cache_put(memo->site->cache, &name, &sum, content);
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

const struct product *memo_find(struct memo *memo, struct edits overlay) {
    memo->needs_digest = digest_finish(&memo->needs);
    memo->in_tree = inputs_read(memo->site, memo->node->inputs);
    if (!memo->in_tree)
        return NULL;
    memo->inputs = overlay.count ? inputs_copy(memo->in_tree) : g_tree_ref(memo->in_tree);
    inputs_overlay(memo->inputs, memo->node->inputs, overlay);
    memo->absent = find_absent(memo);
    if (memo->absent)
        return NULL;
    memo->key = key_of(memo, memo->inputs);
    g_autoptr(json_t) entry = get_json(memo, memo->key);
    if (!json_text(entry, "output"))
        return NULL;
    memo->found =
        (struct product){arena_string(memo->arena, json_text(entry, "output")),
                         (int)CLAMP(json_integer_value(json_object_get(entry, "newlines")), 0, G_MAXUINT16),
                         edits_decode(memo->arena, json_object_get(entry, "files")),
                         {""}};
    g_strlcpy(memo->found.digest.hex, json_text(entry, "digest") ?: "", sizeof memo->found.digest.hex);
    memo->untouched = json_incref(json_object_get(entry, "untouched"));
    return &memo->found;
}

/* Whether the path may be given its cached version. Only what the node would write is ours to overwrite. */
static bool may_replace(const struct memo *memo, const struct edit *edit, const struct version *now) {
    if (json_object_get(memo->untouched, edit->path) || version_equal(&edit->before, &edit->after))
        return false;
    return globs_match(memo->node->outputs, edit->path) ||
           (memo->node->isolated && (edit->traits & EDIT_IGNORED || version_equal(now, &edit->before)));
}

struct stray_search {
    struct memo *memo;
    GHashTable *expected;
};

static void note_stray(void *data, const char *path, G_GNUC_UNUSED const struct stat *status) {
    const struct stray_search *search = data;
    if (!search->memo->obstacle && !g_hash_table_contains(search->expected, path))
        search->memo->obstacle = arena_string(search->memo->arena, path);
}

/* Only running the node can tell whether it would remove such a file or leave it. */
static bool has_stray_output(struct memo *memo, int root) {
    g_autoptr(GHashTable) expected = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < memo->found.files.count; i++)
        g_hash_table_add(expected, (void *)memo->found.files.items[i].path);
    struct stray_search search = {memo, expected};
    for (int i = 0; i < memo->node->outputs.count; i++)
        if (!g_hash_table_contains(expected, memo->node->outputs.items[i]))
            glob_walk(&(struct glob_walk){root, true, false, memo->site->skipped, note_stray, &search},
                      memo->node->outputs.items[i]);
    return memo->obstacle;
}

int memo_restore(struct memo *memo, int root, bool pretend) {
    if (has_stray_output(memo, root))
        return -1;
    g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) puts = g_array_new(false, false, sizeof(struct edit));
    g_autoptr(GArray) removals = g_array_new(false, false, sizeof(struct edit));
    for (size_t i = 0; i < memo->found.files.count; i++) {
        const struct edit *edit = &memo->found.files.items[i];
        struct version now;
        if (!worktree_read(root, edit->path, &now, NULL, NULL) || worktree_is_private(edit->path))
            return -1;
        if (version_equal(&now, &edit->after)) {
            cache_touch(memo->site->cache, &edit->after.digest);
            continue;
        }
        memo->obstacle = may_replace(memo, edit, &now) ? NULL : edit->path;
        GBytes *content =
            !memo->obstacle && edit->after.mode ? cache_get(memo->site->cache, &edit->after.digest) : NULL;
        if (memo->obstacle || (edit->after.mode && !content))
            return -1;
        g_array_append_vals(content ? puts : removals, edit, 1);
        if (content)
            g_ptr_array_add(contents, content);
    }
    bool ok =
        pretend || !removals->len ||
        worktree_apply(root, (struct edits){(struct edit *)removals->data, removals->len}, NULL, 0, NULL);
    for (guint i = 0; ok && !pretend && i < puts->len; i++)
        ok = worktree_put(root, &g_array_index(puts, struct edit, i), contents->pdata[i], NULL);
    return ok ? (int)(puts->len + removals->len) : -1;
}

static struct digest name_of_last(const struct memo *memo) {
    g_autofree char *name = g_strconcat(KEY_VERSION " last ", memo->node->id, NULL);
    return digest_of(name, strlen(name));
}

/* Enough of a key's parts to say later which of them changed. */
static json_t *describe_key(const struct memo *memo, GTree *inputs) {
    json_t *files = json_object();
    for (GTreeNode *each = g_tree_node_first(inputs); each; each = g_tree_node_next(each)) {
        g_autofree char *path = g_utf8_make_valid(g_tree_node_key(each), -1);
        const struct input *input = g_tree_node_value(each);
        json_object_set_new_nocheck(
            files, path, json_stringn_nocheck(input->digest.hex + input->executable, SHORT_DIGEST));
    }
    return json_pack("{ss# ss# so}", "recipe", memo->recipe.hex, SHORT_DIGEST, "needs",
                     memo->needs_digest.hex, SHORT_DIGEST, "inputs", files);
}

void memo_note_outputs(struct memo *memo) {
    memo->outputs_before = inputs_stamp(memo->site, memo->node->outputs);
}

static json_t *untouched_outputs(const struct memo *memo) {
    GTree *before = memo->outputs_before;
    if (!before || !g_tree_nnodes(before))
        return NULL;
    json_t *paths = json_object();
    g_autoptr(GTree) now = inputs_stamp(memo->site, memo->node->outputs);
    for (GTreeNode *each = g_tree_node_first(before); each; each = g_tree_node_next(each)) {
        const struct input *old = g_tree_node_value(each), *new = g_tree_lookup(now, g_tree_node_key(each));
        if (new &&strcmp(old->stamp.hex, new->stamp.hex) == 0)
            json_object_set_new_nocheck(paths, g_tree_node_key(each), json_true());
    }
    return paths;
}

void memo_forget(struct memo *memo) {
    if (!memo->found.output)
        return;
    g_autoptr(GString) nothing = g_string_new("{}");
    g_autoptr(GTree) afterwards = inputs_copy(memo->inputs);
    inputs_overlay(afterwards, memo->node->inputs, memo->found.files);
    put_text(memo, memo->key, nothing);
    put_text(memo, key_of(memo, afterwards), nothing);
}

void memo_store(struct memo *memo, const struct product *product) {
    const struct node *node = memo->node;
    /* On a view the node writes none of the tree's files, so there any change is someone else's. */
    if (!memo->inputs || memo->absent ||
        !inputs_unchanged(memo->site, node->inputs, memo->in_tree,
                          node->isolated ? (struct globs){0} : node->outputs))
        return;
    g_autoptr(json_t) files = edits_encode(product->files), untouched = untouched_outputs(memo);
    g_autoptr(GString) text = g_string_new("{");
    json_put_text(text, "output", product->output ?: "");
    g_string_append_printf(text, ",\"newlines\":%d", product->newlines);
    json_put_text(text, "digest", product->digest.hex);
    json_put(text, "files", files);
    if (untouched)
        json_put(text, "untouched", untouched);
    put_text(memo, memo->key, g_string_append_c(text, '}'));
    /* A node that writes among its own inputs is up to date once it has, so that state has the entry too. */
    inputs_overlay(memo->inputs, node->inputs, product->files);
    struct digest afterwards = key_of(memo, memo->inputs);
    if (strcmp(afterwards.hex, memo->key.hex) != 0)
        put_text(memo, afterwards, text);
    g_autoptr(json_t) parts = describe_key(memo, memo->inputs);
    json_put(g_string_truncate(text, 0), NULL, parts);
    put_text(memo, name_of_last(memo), text);
    if (node->prompt)
        cache_flush(memo->site->cache);
}

static const char *first_difference(json_t *some, const json_t *others) {
    const char *path;
    json_t *digest;
    json_object_foreach(some, path, digest) {
        if (!json_equal(digest, json_object_get(others, path)))
            return path;
    }
    return NULL;
}

char *memo_explain(const struct memo *memo) {
    if (!memo->inputs)
        return g_strdup("one of its inputs cannot be read");
    if (memo->absent)
        return g_strdup_printf("its input %s matches no file, so it is not cached", memo->absent);
    if (memo->obstacle)
        return g_strdup_printf("%s is not as its cached result expects", memo->obstacle);
    g_autoptr(json_t) last = get_json(memo, name_of_last(memo));
    g_autoptr(json_t) now = describe_key(memo, memo->inputs);
    json_t *old_inputs = json_object_get(last, "inputs"), *new_inputs = json_object_get(now, "inputs");
    const char *changed = first_difference(new_inputs, old_inputs),
               *gone = first_difference(old_inputs, new_inputs);
    if (!last)
        return g_strdup("it is not in the cache");
    if (!json_equal(json_object_get(last, "recipe"), json_object_get(now, "recipe")))
        return g_strdup("its definition changed");
    if (changed)
        return g_strdup_printf("its input %s %s", changed,
                               json_object_get(old_inputs, changed) ? "changed" : "is new");
    if (gone)
        return g_strdup_printf("its input %s is gone", gone);
    return g_strdup(json_equal(last, now) ? "its cached result can no longer be restored"
                                          : "what its needs produced changed");
}
