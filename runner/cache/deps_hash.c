#include "runner/cache/deps_hash.h"

#include "runner/cache/inputs.h"
#include "runner/process/workers.h"
#include "runner/store/hashing.h"

#include <string.h>

enum { HEAVIEST = 1 << 29 };

struct member {
    const char *digest, *recalled;
    GTree *stamps;
    gint64 serial; /* 0 until its files are known */
    bool is_at_work, is_being_read;
    const struct ancestry *ancestry;
    gint64 generation; /* of that ancestry */
};

struct deps_hash {
    const struct plan *plan;
    const struct cache_context *context;
    const char *salt;
    char *const *halt_reason;
    struct arena *arena;
    GHashTable *members; /* node → struct member */
    gint64 serial;
    gint64 generation; /* an ancestry from an earlier one may be out of date */
    GQueue waiting;    /* of struct request, for a reading */
    int readings;
    GHashTable *writers; /* the fixed part of an output → the nodes that have one such */
    int n_indexed;       /* the nodes that it covers */
};

struct request {
    const struct node *node;
    deps_hash_traced *then;
    void *data;
};

struct found {
    const struct node *node;
    struct digest digest;
    GTree *stamps;
};

struct reading {
    struct deps_hash *deps_hash;
    GArray *nodes; /* of struct found */
};

struct deps_hash *deps_hash_new(const struct plan *plan, const struct cache_context *context,
                                const char *salt, char *const *halt_reason) {
    struct arena *arena = arena_new();
    struct deps_hash deps_hash = {
        .plan = plan,
        .context = context,
        .salt = salt,
        .halt_reason = halt_reason,
        .arena = arena,
        .members = g_hash_table_new(NULL, NULL),
        .generation = 1,
        .writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref)};
    return arena_copy(arena, &deps_hash, sizeof deps_hash);
}

void deps_hash_free(struct deps_hash *deps_hash) {
    while (deps_hash->readings)
        g_main_context_iteration(NULL, true);
    g_hash_table_unref(deps_hash->members);
    g_hash_table_unref(deps_hash->writers);
    arena_free(deps_hash->arena);
}

static struct member *member_of(struct deps_hash *deps_hash, const struct node *node) {
    struct member *member = g_hash_table_lookup(deps_hash->members, node);
    if (!member)
        g_hash_table_insert(deps_hash->members, (void *)node,
                            member = ARENA_NEW(deps_hash->arena, struct member, 1));
    return member;
}

static const struct ancestry *ancestry_of(struct deps_hash *deps_hash, const struct node *node) {
    const struct member *member = member_of(deps_hash, node);
    return member->generation == deps_hash->generation ? member->ancestry : NULL;
}

static void set_files(struct deps_hash *deps_hash, struct member *member, const char *digest, GTree *stamps) {
    member->digest = arena_string(deps_hash->arena, digest);
    member->stamps =
        stamps ? arena_adopt(deps_hash->arena, g_tree_ref(stamps), (GDestroyNotify)g_tree_unref) : NULL;
    member->serial = digest ? ++deps_hash->serial : 0;
    member->is_being_read = false;
}

void deps_hash_begin(struct deps_hash *deps_hash, const struct node *node) {
    member_of(deps_hash, node)->is_at_work = true;
}

void deps_hash_record(struct deps_hash *deps_hash, const struct node *node, const char *digest,
                      GTree *stamps) {
    struct member *member = member_of(deps_hash, node);
    deps_hash->generation += ancestry_of(deps_hash, node) != NULL;
    set_files(deps_hash, member, digest, stamps);
    member->recalled = NULL;
    member->is_at_work &= !digest; /* what a failed command left is still its doing */
}

void deps_hash_recall(struct deps_hash *deps_hash, const struct node *node, const char *digest) {
    member_of(deps_hash, node)->recalled = arena_string(deps_hash->arena, digest);
}

/* Each of the node's needs has its ancestry. */
static const struct ancestry *join(struct deps_hash *deps_hash, const struct node *node,
                                   const struct member *own) {
    struct ancestry ancestry = {
        .node = node,
        .stamps = own->stamps,
        .serial = own->serial,
        .weight = own->stamps ? 1 + g_tree_nnodes(own->stamps) : 0,
        .needs = ARENA_NEW(deps_hash->arena, const struct ancestry *, (size_t)node->n_needs),
        .n_needs = node->n_needs};
    g_autoptr(GString) text = g_string_new(own->digest);
    if (own->recalled && g_strcmp0(own->recalled, own->digest) != 0)
        g_string_append(g_string_append(text, own->recalled), deps_hash->salt);
    for (int i = 0; i < node->n_needs; i++) {
        const struct ancestry *need = ancestry_of(deps_hash, &deps_hash->plan->nodes[node->needs[i]]);
        ancestry.needs[i] = need;
        ancestry.weight = MIN(ancestry.weight + need->weight + (need->weight > 0), HEAVIEST);
        if (*need->digest)
            g_string_append(g_string_append_c(text, ' '), need->digest);
    }
    ancestry.digest =
        text->len ? arena_string(deps_hash->arena, digest_of(text->str, text->len + 1).hex) : "";
    return arena_copy(deps_hash->arena, &ancestry, sizeof ancestry);
}

static void push_needs(struct deps_hash *deps_hash, const struct node *node, GPtrArray *stack) {
    for (int i = 0; i < node->n_needs; i++)
        g_ptr_array_add(stack, &deps_hash->plan->nodes[node->needs[i]]);
}

/* Gives each ancestor its ancestry. False if some outputs must be read first; it adds to `unread` those that
 * no worker is reading. The stack is our own, since a chain may be as long as the plan. */
static bool resolve(struct deps_hash *deps_hash, const struct node *node, GArray *unread) {
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
    bool is_complete = true;
    for (push_needs(deps_hash, node, stack); stack->len;) {
        const struct node *top = stack->pdata[stack->len - 1];
        bool is_known = ancestry_of(deps_hash, top);
        if (!is_known && g_hash_table_add(entered, (void *)top)) {
            push_needs(deps_hash, top, stack);
            continue;
        }
        g_ptr_array_set_size(stack, (gint)stack->len - 1);
        struct member *member = member_of(deps_hash, top);
        if (!member->serial && top->outputs.count) {
            if (!member->is_being_read)
                g_array_append_vals(unread, &(struct found){.node = top}, 1);
            member->is_being_read = true;
            is_complete = false;
        } else if (!is_known && is_complete) {
            member->ancestry = join(deps_hash, top, member);
            member->generation = deps_hash->generation;
        }
    }
    return is_complete;
}

static void read_outputs(void *data) {
    const struct reading *reading = data;
    const struct cache_context *context = reading->deps_hash->context;
    hashing_heed(reading->deps_hash->halt_reason);
    for (guint i = 0; i < reading->nodes->len; i++) {
        struct found *found = &g_array_index(reading->nodes, struct found, i);
        g_autoptr(Arena) scratch = arena_new();
        struct node_result present;
        found->stamps = inputs_stamp(context, found->node->outputs);
        node_result_gather(context, found->node, context->tree, (struct edits){0}, false, scratch, &present);
        found->digest = present.digest;
    }
    hashing_heed(NULL);
}

static void after_reading(void *data) {
    g_autofree struct reading *reading = data;
    g_autoptr(GArray) nodes = reading->nodes;
    struct deps_hash *deps_hash = reading->deps_hash;
    for (guint i = 0; i < nodes->len; i++) {
        const struct found *found = &g_array_index(nodes, struct found, i);
        g_autoptr(GTree) stamps = found->stamps;
        struct member *member = member_of(deps_hash, found->node);
        if (member->is_being_read) /* a recalled result may have yet to land on these files */
            set_files(deps_hash, member, found->digest.hex, member->recalled ? NULL : stamps);
    }
    deps_hash->readings--;
    for (guint left = deps_hash->waiting.length; left; left--) {
        g_autofree struct request *request = g_queue_pop_head(&deps_hash->waiting);
        deps_hash_trace(deps_hash, request->node, request->then, request->data);
    }
}

void deps_hash_trace(struct deps_hash *deps_hash, const struct node *node, deps_hash_traced *then,
                     void *data) {
    g_autoptr(GArray) unread = g_array_new(false, false, sizeof(struct found));
    if (resolve(deps_hash, node, unread)) {
        then(data, join(deps_hash, node, &(struct member){0}));
        return;
    }
    g_queue_push_tail(&deps_hash->waiting,
                      g_memdup2(&(struct request){node, then, data}, sizeof(struct request)));
    if (!unread->len)
        return;
    deps_hash->readings++;
    struct reading reading = {deps_hash, g_steal_pointer(&unread)};
    workers_run(read_outputs, after_reading, g_memdup2(&reading, sizeof reading));
}

static void index_writers(struct deps_hash *deps_hash) {
    for (; deps_hash->n_indexed < deps_hash->plan->n_nodes; deps_hash->n_indexed++) {
        struct node *node = &deps_hash->plan->nodes[deps_hash->n_indexed];
        for (int i = 0; !node->isolated && i < node->outputs.count; i++) {
            bool is_plain;
            g_autofree char *start = glob_fixed_part(node->outputs.items[i], &is_plain);
            if (!g_hash_table_contains(deps_hash->writers, start))
                g_hash_table_insert(deps_hash->writers, g_strdup(start), g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(deps_hash->writers, start), node);
        }
    }
}

/* When the member left the path as it is now; G_MAXINT64 if it is still at work, and 0 if it did not. */
static gint64 written_at(const struct member *member, const char *path, GTree *now) {
    if (member->stamps && (inputs_same_stamp(member->stamps, now, path) ||
                           (!g_tree_lookup(member->stamps, path) && !g_tree_lookup(now, path))))
        return member->serial;
    return member->is_at_work ? G_MAXINT64 : 0;
}

const struct node *deps_hash_find_rewriter(struct deps_hash *deps_hash, const struct ancestry *maker,
                                           const char *path, GTree *now) {
    index_writers(deps_hash);
    const struct node *first = NULL;
    gint64 earliest = G_MAXINT64;
    g_autofree char *start = g_strdup(path);
    for (bool more = true; more; *(strrchr(start, '/') ?: start) = '\0') {
        const GPtrArray *nodes = g_hash_table_lookup(deps_hash->writers, start);
        for (guint i = 0; nodes && i < nodes->len; i++) {
            const struct node *node = nodes->pdata[i];
            gint64 time = node != maker->node && globs_match(node->outputs, path)
                              ? written_at(member_of(deps_hash, node), path, now)
                              : 0;
            if (time > maker->serial && time <= earliest) {
                first = node;
                earliest = time;
            }
        }
        more = *start;
    }
    return first;
}
