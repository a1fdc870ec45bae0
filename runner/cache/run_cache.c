#include "runner/cache/run_cache.h"

#include "runner/cache/inputs.h"
#include "runner/cache/outbox.h"
#include "runner/cache/ownership.h"
#include "runner/process/workers.h"
#include "runner/store/hashing.h"
#include "spec/text/path.h"
#include "verify/review.h"

enum { SHORT_OUTPUT = 32 << 10 };

/* Workers read only `context` and `halt_reason`. */
struct run_cache {
    struct cache_context context;
    char *halt_reason;
    const struct plan *plan;
    struct recorder *recorder;
    struct deps_hash *deps_hash;
    struct outbox *outbox;
    GHashTable *lookups; /* node → struct lookup, from its look at the cache until it passes */
    bool ignores_hits, told_of_absence;
};

struct lookup {
    struct run_cache *cache;
    const struct node *node;
    struct arena *arena;
    struct cache_entry *entry;
    const struct ancestry *ancestry;
    struct edits overlay;
    bool on_workspace, was_stored, is_read;
    const struct node_result *hit;
    GTree *restored;           /* the stamps of a hit's outputs in the tree */
    struct node_result result; /* to store */
    const char *refusal;       /* why the latest attempt's result cannot be stored, or NULL */
    run_cache_found *then;
    void *data;
};

struct cache_job {
    struct run_cache *cache;
    const struct node *node;
    const struct attempt_state *attempt;
    struct arena *arena;
    struct lookup *lookup; /* NULL unless its result may be stored */
    bool is_hit, uncacheable;
    GPtrArray *cleared; /* the outputs that it is making from nothing, or NULL */
    GTree *stamps;      /* of its outputs, if they are in the tree */
    struct node_result result;
    struct subject output;
    void (*then)(void *data);
    void *data;
};

static const struct node_state *state_of(const struct run_cache *cache, const struct node *node) {
    return state_node(cache->recorder->state, node->id);
}

static GTree *stamp_outputs(const struct run_cache *cache, const struct node *node, struct arena *arena) {
    return arena_adopt(arena, inputs_stamp(&cache->context, node->outputs), (GDestroyNotify)g_tree_unref);
}

static void lookup_free(void *data) {
    struct lookup *lookup = data;
    g_clear_pointer(&lookup->entry, cache_entry_free);
    arena_free(lookup->arena);
}

struct run_cache *run_cache_open(const struct plan *plan, const struct run_folder *folder,
                                 struct recorder *recorder, bool ignores_hits) {
    struct run_cache *cache = g_new(struct run_cache, 1);
    *cache = (struct run_cache){.context = cache_context_open(plan, recorder->mask, false),
                                .plan = plan,
                                .recorder = recorder,
                                .lookups = g_hash_table_new_full(NULL, NULL, NULL, lookup_free),
                                .ignores_hits = ignores_hits};
    cache->context.run_folder = folder;
    cache->deps_hash = deps_hash_new(plan, &cache->context, recorder->state->id, &cache->halt_reason);
    cache->outbox = outbox_new(plan, &cache->context, cache->deps_hash);
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        const struct attempt_state *attempt = state_of(cache, node)->attempt;
        if (attempt && attempt->change && attempt->result_digest && *attempt->result_digest)
            deps_hash_recall(cache->deps_hash, node, attempt->result_digest);
    }
    return cache;
}

void run_cache_close(struct run_cache *cache) {
    outbox_free(cache->outbox);
    deps_hash_free(cache->deps_hash);
    g_hash_table_unref(cache->lookups);
    g_autofree char *trouble = cache_context_close(&cache->context);
    if (trouble)
        recorder_notice(cache->recorder, "warning    %s", trouble);
    g_free(cache);
}

void run_cache_halt(struct run_cache *cache, const char *reason) {
    g_atomic_pointer_set(&cache->halt_reason, (char *)reason);
}

void run_cache_flush(struct run_cache *cache) {
    cache_flush(cache->context.cache);
}

static void restore_in_tree(void *data) {
    struct lookup *lookup = data;
    hashing_heed(&lookup->cache->halt_reason);
    if (lookup->hit && !lookup->on_workspace &&
        cache_entry_restore(lookup->entry, lookup->cache->context.tree, false) < 0)
        lookup->hit = NULL;
    hashing_heed(NULL);
    if (lookup->hit && !lookup->on_workspace && lookup->node->outputs.count)
        lookup->restored = stamp_outputs(lookup->cache, lookup->node, lookup->arena);
    if (lookup->on_workspace && !lookup->node->isolated)
        cache_entry_note_outputs(lookup->entry);
}

static void after_looking_up(void *data) {
    const struct lookup *lookup = data;
    const char *aside = cache_entry_aside(lookup->entry);
    if (aside)
        recorder_notice(lookup->cache->recorder,
                        "restored   %s: its outputs had been altered; that version is in %s",
                        lookup->node->id, path_within(lookup->cache->context.run_folder->root, aside));
    lookup->then(lookup->data, lookup->node, lookup->hit, cache_entry_inputs(lookup->entry),
                 lookup->on_workspace ? cache_entry_key(lookup->entry) : NULL);
}

static void find(void *data) {
    struct lookup *lookup = data;
    hashing_heed(&lookup->cache->halt_reason);
    if (!lookup->is_read)
        cache_entry_read(lookup->entry, lookup->overlay, true);
    lookup->hit = cache_entry_find(lookup->entry);
    hashing_heed(NULL);
}

static void after_finding(void *data) {
    struct lookup *lookup = data;
    struct run_cache *cache = lookup->cache;
    const char *absent = cache_entry_absent(lookup->entry);
    if (absent && !cache->told_of_absence)
        recorder_notice(cache->recorder, "warning    %s: its input %s matches no file, so it is not cached",
                        lookup->node->id, absent);
    cache->told_of_absence |= absent != NULL;
    lookup->was_stored = lookup->hit;
    lookup->hit = cache->ignores_hits ? NULL : lookup->hit;
    outbox_tend(cache->outbox);
    deps_hash_begin(cache->deps_hash, lookup->node);
    workers_run_unless(lookup->hit ? cache_entry_restore_is_brief(lookup->entry)
                                   : cache_context_is_brief(&cache->context, lookup->node->outputs, true),
                       restore_in_tree, after_looking_up, lookup);
}

static void after_tracing(void *data, const struct ancestry *ancestry) {
    struct lookup *lookup = data;
    const struct run_state *state = lookup->cache->recorder->state;
    lookup->ancestry = ancestry;
    for (int i = 0; i < ancestry->n_needs; i++) {
        const struct node_state *need = state_of(lookup->cache, ancestry->needs[i]->node);
        g_autofree char *output = state_node_output(state, need);
        /* Of a cut output, the part that we lack may be what differs. */
        cache_entry_add_need(lookup->entry,
                             need->attempt && need->attempt->cut ? state->id : status_names[need->status],
                             output, ancestry->needs[i]->digest);
    }
    lookup->is_read = cache_entry_read(lookup->entry, lookup->overlay, false);
    workers_run_unless(lookup->is_read && cache_entry_find_is_brief(lookup->entry), find, after_finding,
                       lookup);
}

void run_cache_look_up(struct run_cache *cache, const struct node *node, const struct edits *layers,
                       run_cache_found *then, void *data) {
    struct arena *arena = arena_new();
    struct lookup *lookup = ARENA_NEW(arena, struct lookup, 1);
    *lookup = (struct lookup){.cache = cache,
                              .node = node,
                              .arena = arena,
                              .entry = cache_entry_new(&cache->context, cache->plan, node),
                              .overlay = layers ? edits_copy(arena, *layers) : (struct edits){0},
                              .on_workspace = layers,
                              .then = then,
                              .data = data};
    g_hash_table_insert(cache->lookups, (void *)node, lookup);
    deps_hash_trace(cache->deps_hash, node, after_tracing, lookup);
}

void run_cache_forget(struct run_cache *cache, const struct node *node, const char *key, const char *reason) {
    outbox_forget(cache->outbox, key);
    outbox_refuse(cache->outbox, node, NULL, reason);
}

/* Stores or forgets the result, once the node's latest attempt has been judged. */
static void settle(struct lookup *lookup, void (*then)(void *data), void *data) {
    struct run_cache *cache = lookup->cache;
    const struct attempt_state *attempt = state_of(cache, lookup->node)->attempt;
    enum error_code code = attempt->problem.code;
    if (lookup->was_stored && code && code != ERROR_ABORTED)
        outbox_forget(cache->outbox, cache_entry_key(lookup->entry));
    bool is_new = !code && attempt->kind != ATTEMPT_CACHE;
    if (is_new && lookup->refusal)
        outbox_refuse(cache->outbox, lookup->node, lookup->entry, lookup->refusal);
    struct cache_entry *entry = is_new && !lookup->refusal ? g_steal_pointer(&lookup->entry) : NULL;
    const struct ancestry *ancestry = lookup->ancestry;
    if (!code)
        g_hash_table_remove(cache->lookups, lookup->node);
    if (entry)
        outbox_store(cache->outbox, entry, ancestry, then, data);
    else if (then)
        then(data);
}

static const char *describe_failure(const struct node_state *state) {
    for (const struct check_result *check = state->attempt->checks; check; check = check->next)
        if (g_strcmp0(check->clause, CLAUSE_FINDINGS) == 0)
            return REVIEW_REJECTED;
    return state_has_verdict(state) ? "it failed" : "it was cut short";
}

static void end_node(struct run_cache *cache, const struct node *node) {
    const struct node_state *state = state_of(cache, node);
    const struct lookup *lookup = g_hash_table_lookup(cache->lookups, node);
    if (state->status != STATUS_PASSED && state->attempt && state->attempt->index && node_may_be_cached(node))
        outbox_refuse(cache->outbox, node, lookup ? lookup->entry : NULL, describe_failure(state));
    /* Its change will not reach those that follow it. */
    if (state->status != STATUS_PASSED && state->attempt && state->attempt->change)
        deps_hash_record(cache->deps_hash, node, NULL, NULL);
    g_hash_table_remove(cache->lookups, node);
}

void run_cache_observe(struct run_cache *cache, const struct event *event) {
    bool is_review = event->type == EVENT_CHECK_FINISHED && event->check_finished.reviewer;
    const struct node *node =
        is_review || event->type == EVENT_NODE_FINISHED ? plan_find(cache->plan, event->node) : NULL;
    struct lookup *lookup = node && is_review ? g_hash_table_lookup(cache->lookups, node) : NULL;
    if (node && !is_review)
        end_node(cache, node);
    else if (lookup && review_due(node, state_of(cache, node)->attempt) < 0)
        settle(lookup, NULL, NULL);
}

struct cache_job *cache_job_new(struct run_cache *cache, const struct node *node, bool was_looked_up,
                                struct arena *arena) {
    struct cache_job *job = ARENA_NEW(arena, struct cache_job, 1);
    const struct attempt_state *attempt = state_of(cache, node)->attempt;
    *job = (struct cache_job){.cache = cache,
                              .node = node,
                              .attempt = attempt,
                              .arena = arena,
                              .is_hit = attempt->kind == ATTEMPT_CACHE};
    if (was_looked_up)
        job->lookup = g_hash_table_lookup(cache->lookups, node);
    else
        g_hash_table_remove(cache->lookups, node);
    if (!attempt->resumed)
        deps_hash_begin(cache->deps_hash, node);
    return job;
}

const struct node_result *cache_job_hit(const struct cache_job *job) {
    return job->lookup->hit;
}

bool cache_job_owns_outputs(const struct cache_job *job) {
    return job->lookup && job->node->outputs.count;
}

bool cache_job_is_brief(const struct cache_job *job) {
    return cache_context_is_brief(&job->cache->context, job->node->outputs, true);
}

void cache_job_clear(struct cache_job *job) {
    const struct cache_context *context = &job->cache->context;
    const char *key = cache_entry_key(job->lookup->entry);
    g_autofree char *aside =
        store_attempt_file(context->run_folder, "replaced", job->node->id, job->attempt->index, "old");
    hashing_heed(&job->cache->halt_reason);
    if (key)
        job->cleared = arena_adopt(job->arena, ownership_clear(context, job->node, key, aside),
                                   (GDestroyNotify)g_ptr_array_unref);
    hashing_heed(NULL);
    cache_entry_note_outputs(job->lookup->entry);
}

const struct node_result *cache_job_restore(struct cache_job *job, int root) {
    hashing_heed(&job->cache->halt_reason);
    bool fits = root < 0 || cache_entry_restore(job->lookup->entry, root, false) >= 0;
    hashing_heed(NULL);
    job->stamps = job->lookup->restored;
    if (fits)
        job->result = *job->lookup->hit;
    return fits ? &job->result : NULL;
}

void cache_job_gather(struct cache_job *job, int root, struct edits change, bool failed) {
    const struct cache_context *context = &job->cache->context;
    hashing_heed(&job->cache->halt_reason);
    if (job->cleared)
        ownership_claim(context, job->node, job->cleared,
                        failed ? cache_entry_key(job->lookup->entry) : NULL);
    if (!failed && !job->is_hit && (job->node->outputs.count || change.count)) {
        job->stamps = root < 0 ? stamp_outputs(job->cache, job->node, job->arena) : NULL;
        job->uncacheable =
            !node_result_gather(context, job->node, root < 0 ? context->tree : root, change, job->lookup,
                                job->lookup ? job->lookup->arena : job->arena, &job->result);
    }
    hashing_heed(NULL);
}

const char *cache_job_digest(const struct cache_job *job) {
    return *job->result.digest.hex ? job->result.digest.hex : NULL;
}

/* What keeps a passed attempt out of the cache, as far as the attempt shows; or NULL. */
static char *describe_obstacle(const struct cache_job *job) {
    const struct attempt_state *attempt = job->attempt;
    if (!job->lookup)
        return g_strdup(attempt->round ? "it was revised for a reviewer" : "it was begun before a resume");
    if (attempt->ending)
        return g_strdup("it left a process running, such as a server");
    if (attempt->cut)
        return g_strdup("its output was longer than 1 MiB");
    if (attempt->masked)
        return g_strdup("its output held a secret");
    if (!job->uncacheable || job->cache->halt_reason)
        return job->uncacheable ? g_strdup("the run was stopped") : NULL;
    for (const struct edit *file = job->result.files.items;
         file < job->result.files.items + job->result.files.count; file++) {
        if (edit_is_gitlink(file))
            return g_strdup_printf("it moved the submodule %s", file->path);
        if (!file->before.mode && !file->after.mode)
            return g_strdup_printf("its output %s could not be read", file->path);
    }
    return g_strdup("one of its files held a secret");
}

static void prepare_entry(void *data) {
    const struct cache_job *job = data;
    struct lookup *lookup = job->lookup;
    for (size_t end = job->output.size; end && job->output.bytes[end - 1] == '\n'; end--)
        lookup->result.newlines++;
    lookup->refusal = arena_take(lookup->arena, cache_entry_prepare(lookup->entry, &lookup->result));
}

static void after_preparing(void *data) {
    const struct cache_job *job = data;
    if (job->lookup && review_due(job->node, job->attempt) < 0)
        settle(job->lookup, job->then, job->data);
    else
        job->then(job->data);
}

void cache_job_conclude(struct cache_job *job, struct subject output, void (*then)(void *data), void *data) {
    struct run_cache *cache = job->cache;
    struct lookup *lookup = job->lookup;
    job->output = output;
    job->then = then;
    job->data = data;
    if (!job->attempt->resumed)
        deps_hash_record(cache->deps_hash, job->node, cache_job_digest(job), job->stamps);
    bool is_new = !job->attempt->problem.code && !job->is_hit && node_may_be_cached(job->node);
    const char *obstacle =
        is_new ? arena_take(lookup ? lookup->arena : job->arena, describe_obstacle(job)) : NULL;
    if (lookup)
        lookup->refusal = obstacle;
    else if (obstacle)
        outbox_refuse(cache->outbox, job->node, NULL, obstacle);
    if (!lookup || !is_new || obstacle) {
        after_preparing(job);
        return;
    }
    lookup->result = job->result;
    lookup->result.output = arena_take(lookup->arena, state_output(cache->recorder->state, job->attempt));
    if (!state_outputs_were_read(cache->recorder->state, NULL)) { /* the run is about to halt, and says why */
        then(data);
        return;
    }
    /* The attempt waits, since a landing or a dependent may go on to change its inputs. */
    workers_run_unless(!job->attempt->change && output.size < SHORT_OUTPUT && cache_job_is_brief(job) &&
                           cache_context_is_brief(&cache->context, job->node->inputs, true),
                       prepare_entry, after_preparing, job);
}
