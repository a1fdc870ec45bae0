#include "runner/cache/lineage.h"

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

struct lineage {
    const struct plan *plan;
    const struct memo_site *site;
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
    lineage_traced *then;
    void *data;
};

struct found {
    const struct node *node;
    struct digest digest;
    GTree *stamps;
};

struct reading {
    struct lineage *lineage;
    GArray *nodes; /* of struct found */
};

struct lineage *lineage_new(const struct plan *plan, const struct memo_site *site, const char *salt,
                            char *const *halt_reason) {
    struct arena *arena = arena_new();
    struct lineage lineage = {
        .plan = plan,
        .site = site,
        .salt = salt,
        .halt_reason = halt_reason,
        .arena = arena,
        .members = g_hash_table_new(NULL, NULL),
        .generation = 1,
        .writers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref)};
    return arena_copy(arena, &lineage, sizeof lineage);
}

void lineage_free(struct lineage *lineage) {
    while (lineage->readings)
        g_main_context_iteration(NULL, true);
    g_hash_table_unref(lineage->members);
    g_hash_table_unref(lineage->writers);
    arena_free(lineage->arena);
}

static struct member *member_of(struct lineage *lineage, const struct node *node) {
    struct member *member = g_hash_table_lookup(lineage->members, node);
    if (!member)
        g_hash_table_insert(lineage->members, (void *)node,
                            member = ARENA_NEW(lineage->arena, struct member, 1));
    return member;
}

static const struct ancestry *ancestry_of(struct lineage *lineage, const struct node *node) {
    const struct member *member = member_of(lineage, node);
    return member->generation == lineage->generation ? member->ancestry : NULL;
}

static void set_files(struct lineage *lineage, struct member *member, const char *digest, GTree *stamps) {
    member->digest = arena_string(lineage->arena, digest);
    member->stamps =
        stamps ? arena_adopt(lineage->arena, g_tree_ref(stamps), (GDestroyNotify)g_tree_unref) : NULL;
    member->serial = digest ? ++lineage->serial : 0;
    member->is_being_read = false;
}

void lineage_begin(struct lineage *lineage, const struct node *node) {
    member_of(lineage, node)->is_at_work = true;
}

void lineage_record(struct lineage *lineage, const struct node *node, const char *digest, GTree *stamps) {
    struct member *member = member_of(lineage, node);
    lineage->generation += ancestry_of(lineage, node) != NULL;
    set_files(lineage, member, digest, stamps);
    member->recalled = NULL;
    member->is_at_work &= !digest; /* what a failed command left is still its doing */
}

void lineage_recall(struct lineage *lineage, const struct node *node, const char *digest) {
    member_of(lineage, node)->recalled = arena_string(lineage->arena, digest);
}

/* Each of the node's needs has its ancestry. */
static const struct ancestry *join(struct lineage *lineage, const struct node *node,
                                   const struct member *own) {
    struct ancestry ancestry = {.node = node,
                                .stamps = own->stamps,
                                .serial = own->serial,
                                .weight = own->stamps ? 1 + g_tree_nnodes(own->stamps) : 0,
                                .needs =
                                    ARENA_NEW(lineage->arena, const struct ancestry *, (size_t)node->n_needs),
                                .n_needs = node->n_needs};
    g_autoptr(GString) text = g_string_new(own->digest);
    if (own->recalled && g_strcmp0(own->recalled, own->digest) != 0)
        g_string_append(g_string_append(text, own->recalled), lineage->salt);
    for (int i = 0; i < node->n_needs; i++) {
        const struct ancestry *need = ancestry_of(lineage, &lineage->plan->nodes[node->needs[i]]);
        ancestry.needs[i] = need;
        ancestry.weight = MIN(ancestry.weight + need->weight + (need->weight > 0), HEAVIEST);
        if (*need->digest)
            g_string_append(g_string_append_c(text, ' '), need->digest);
    }
    ancestry.digest = text->len ? arena_string(lineage->arena, digest_of(text->str, text->len + 1).hex) : "";
    return arena_copy(lineage->arena, &ancestry, sizeof ancestry);
}

static void push_needs(struct lineage *lineage, const struct node *node, GPtrArray *stack) {
    for (int i = 0; i < node->n_needs; i++)
        g_ptr_array_add(stack, &lineage->plan->nodes[node->needs[i]]);
}

/* Gives each ancestor its ancestry. False if some outputs must be read first; it adds to `unread` those that
 * no worker is reading. The stack is our own, since a chain may be as long as the plan. */
static bool resolve(struct lineage *lineage, const struct node *node, GArray *unread) {
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
    bool is_complete = true;
    for (push_needs(lineage, node, stack); stack->len;) {
        const struct node *top = stack->pdata[stack->len - 1];
        bool is_known = ancestry_of(lineage, top);
        if (!is_known && g_hash_table_add(entered, (void *)top)) {
            push_needs(lineage, top, stack);
            continue;
        }
        g_ptr_array_set_size(stack, (gint)stack->len - 1);
        struct member *member = member_of(lineage, top);
        if (!member->serial && top->outputs.count) {
            if (!member->is_being_read)
                g_array_append_vals(unread, &(struct found){.node = top}, 1);
            member->is_being_read = true;
            is_complete = false;
        } else if (!is_known && is_complete) {
            member->ancestry = join(lineage, top, member);
            member->generation = lineage->generation;
        }
    }
    return is_complete;
}

static void read_outputs(void *data) {
    const struct reading *reading = data;
    const struct memo_site *site = reading->lineage->site;
    hashing_heed(reading->lineage->halt_reason);
    for (guint i = 0; i < reading->nodes->len; i++) {
        struct found *found = &g_array_index(reading->nodes, struct found, i);
        g_autoptr(Arena) scratch = arena_new();
        struct product present;
        found->stamps = inputs_stamp(site, found->node->outputs);
        product_gather(site, found->node, site->tree, (struct edits){0}, false, scratch, &present);
        found->digest = present.digest;
    }
    hashing_heed(NULL);
}

static void after_reading(void *data) {
    g_autofree struct reading *reading = data;
    g_autoptr(GArray) nodes = reading->nodes;
    struct lineage *lineage = reading->lineage;
    for (guint i = 0; i < nodes->len; i++) {
        const struct found *found = &g_array_index(nodes, struct found, i);
        g_autoptr(GTree) stamps = found->stamps;
        struct member *member = member_of(lineage, found->node);
        if (member->is_being_read) /* a recalled product may have yet to land on these files */
            set_files(lineage, member, found->digest.hex, member->recalled ? NULL : stamps);
    }
    lineage->readings--;
    for (guint left = lineage->waiting.length; left; left--) {
        g_autofree struct request *request = g_queue_pop_head(&lineage->waiting);
        lineage_trace(lineage, request->node, request->then, request->data);
    }
}

void lineage_trace(struct lineage *lineage, const struct node *node, lineage_traced *then, void *data) {
    g_autoptr(GArray) unread = g_array_new(false, false, sizeof(struct found));
    if (resolve(lineage, node, unread)) {
        then(data, join(lineage, node, &(struct member){0}));
        return;
    }
    g_queue_push_tail(&lineage->waiting,
                      g_memdup2(&(struct request){node, then, data}, sizeof(struct request)));
    if (!unread->len)
        return;
    lineage->readings++;
    struct reading reading = {lineage, g_steal_pointer(&unread)};
    workers_run(read_outputs, after_reading, g_memdup2(&reading, sizeof reading));
}

static void index_writers(struct lineage *lineage) {
    for (; lineage->n_indexed < lineage->plan->n_nodes; lineage->n_indexed++) {
        struct node *node = &lineage->plan->nodes[lineage->n_indexed];
        for (int i = 0; !node->isolated && i < node->outputs.count; i++) {
            bool is_plain;
            g_autofree char *start = glob_fixed_part(node->outputs.items[i], &is_plain);
            if (!g_hash_table_contains(lineage->writers, start))
                g_hash_table_insert(lineage->writers, g_strdup(start), g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(lineage->writers, start), node);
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

const struct node *lineage_find_rewriter(struct lineage *lineage, const struct ancestry *maker,
                                         const char *path, GTree *now) {
    index_writers(lineage);
    const struct node *first = NULL;
    gint64 earliest = G_MAXINT64;
    g_autofree char *start = g_strdup(path);
    for (bool more = true; more; *(strrchr(start, '/') ?: start) = '\0') {
        const GPtrArray *nodes = g_hash_table_lookup(lineage->writers, start);
        for (guint i = 0; nodes && i < nodes->len; i++) {
            const struct node *node = nodes->pdata[i];
            gint64 time = node != maker->node && globs_match(node->outputs, path)
                              ? written_at(member_of(lineage, node), path, now)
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
