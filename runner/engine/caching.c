/* Where the cache meets a node's life: looking it up before its first attempt, putting a hit in place of the
 * work, and storing a pass. */
#include "runner/engine/attempt.h"

#include "runner/cache/inputs.h"
#include "runner/cache/ownership.h"
#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "verify/review.h"

#include <string.h>

/* The first keeps a wide graph from costing the square of its size. */
enum { MOST_NEEDS_PASSED_THROUGH = 100, FEW_STAMPS = 16 };

static GTree *stamp_outputs(const struct run *run, const struct node *node, struct arena *arena) {
    return arena_adopt(arena, inputs_stamp(&run->memos, node->outputs), (GDestroyNotify)g_tree_unref);
}

static void lookup_free(void *data) {
    struct lookup *lookup = data;
    memo_free(lookup->memo);
    arena_free(lookup->arena);
}

static const char *files_of(struct lineage *lineage, const struct node *node) {
    const struct run *run = lineage->data;
    const struct attempt_state *attempt = run_node_state(run, node)->attempt;
    const char *recorded = attempt && attempt->product && *attempt->product ? attempt->product : NULL;
    if (recorded && attempt->work_seq > run->seq_at_start)
        return recorded;
    /* The outputs of a node that was left out, failed, or ran before a resume are whatever the tree holds. */
    if (node->outputs.count && !node->isolated)
        g_hash_table_insert(run->handed_on, (void *)node, inputs_stamp(&run->memos, node->outputs));
    const char *present = lineage_files_in_tree(lineage, node);
    return recorded && node->isolated && g_strcmp0(recorded, present) != 0
               ? arena_take(lineage->arena, g_strconcat(recorded, run->state->id, present, NULL))
               : present;
}

void caching_open(struct run *run) {
    run->lookups = g_hash_table_new_full(NULL, NULL, NULL, lookup_free);
    run->handed_on = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_tree_unref);
    run->seq_at_start = run->state->seq;
    run->lineage = (struct lineage){run->plan, &run->memos, arena_new(), files_of, run, NULL};
    if (run->plan->has_inputs)
        run->memos = memo_site_open(run->plan, run->recorder->mask, false);
}

void caching_close(struct run *run) {
    while (run->stores_under_way)
        g_main_context_iteration(NULL, true);
    g_hash_table_unref(run->lookups);
    arena_free(run->lineage.arena);
    g_hash_table_unref(run->handed_on);
    g_autofree char *trouble = memo_site_close(&run->memos);
    if (trouble)
        recorder_notice(run->recorder, "warning    %s", trouble);
}

static void add_needs(struct lookup *lookup) {
    struct run *run = lookup->run;
    for (int i = 0; i < lookup->node->n_needs; i++) {
        const struct node *node = &run->plan->nodes[lookup->node->needs[i]];
        const struct node_state *need = run_node_state(run, node);
        g_autofree char *output = state_node_output(run->state, need);
        /* Of a cut output, the part that we lack may be what differs. */
        memo_add_need(lookup->memo,
                      need->attempt && need->attempt->cut ? run->state->id : status_names[need->status],
                      output, lineage_digest(&run->lineage, node));
    }
}

static void restore_in_tree(void *data) {
    struct lookup *lookup = data;
    if (lookup->hit && !lookup->on_view && memo_restore(lookup->memo, lookup->run->memos.tree, false) < 0)
        lookup->hit = NULL;
    if (lookup->hit && !lookup->on_view && lookup->node->outputs.count)
        lookup->restored = stamp_outputs(lookup->run, lookup->node, lookup->arena);
    if (lookup->on_view && !lookup->node->isolated)
        memo_note_outputs(lookup->memo);
}

static void after_looking_up(void *data) {
    const struct lookup *lookup = data;
    task_start(lookup->run, lookup->node);
}

static void find(void *data) {
    struct lookup *lookup = data;
    const struct product *hit = memo_find(lookup->memo, lookup->overlay);
    lookup->was_stored = hit;
    lookup->hit = lookup->run->options->no_cache ? NULL : hit;
}

static void after_finding(void *data) {
    struct lookup *lookup = data;
    const char *absent = memo_absent(lookup->memo);
    if (absent && !lookup->run->told_of_absence)
        recorder_notice(lookup->run->recorder,
                        "warning    %s: its input %s matches no file, so it is not cached", lookup->node->id,
                        absent);
    lookup->run->told_of_absence |= absent != NULL;
    /* An output that is missing may have to be restored, whatever its size. */
    workers_run_unless(memo_site_is_brief(&lookup->run->memos, lookup->node->outputs, !lookup->hit),
                       restore_in_tree, after_looking_up, lookup);
}

void caching_look_up(struct run *run, const struct node *node) {
    struct arena *arena = arena_new();
    struct lookup *lookup = ARENA_NEW(arena, struct lookup, 1);
    g_autoptr(GPtrArray) layers = run->site ? ledger_layers(run, node) : NULL;
    *lookup = (struct lookup){.run = run,
                              .node = node,
                              .arena = arena,
                              .memo = memo_new(&run->memos, run->plan, node),
                              .overlay = layers ? edits_combine(arena, layers) : (struct edits){0},
                              .on_view = node->isolated || (layers && layers->len)};
    g_hash_table_insert(run->lookups, (void *)node, lookup);
    add_needs(lookup);
    if (memo_site_is_brief(&run->memos, node->inputs, true)) {
        find(lookup);
        after_finding(lookup);
    } else {
        workers_run(find, after_finding, lookup);
    }
}

struct lookup *caching_lookup_of(const struct run *run, const struct node *node) {
    return g_hash_table_lookup(run->lookups, node);
}

static void restore_on_view(void *data) {
    struct attempt *attempt = data;
    struct lookup *lookup = attempt->lookup;
    if (memo_restore(lookup->memo, view_root(attempt->view), false) < 0)
        lookup->hit = NULL;
}

/* So that `logs` and the archive show what a command printed when it did run. */
static void restore_log(struct attempt *attempt) {
    if (!attempt->output.size || attempt->node->prompt)
        return;
    g_autofree char *path =
        store_attempt_file(attempt->run->folder, "logs", attempt->node->id, attempt->state->index, "stdout");
    g_autoptr(GError) error = NULL;
    if (!files_write(path, attempt->output.bytes, attempt->output.size, &error))
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", error->message);
}

static void after_restoring(void *data) {
    struct attempt *attempt = data;
    const struct product *hit = g_steal_pointer(&attempt->lookup->hit);
    if (hit) {
        g_autofree char *ending = g_strnfill((gsize)hit->newlines, '\n');
        const char *output = arena_take(attempt->arena, g_strconcat(hit->output, ending, NULL));
        attempt->output = (struct subject){output, strlen(output), false};
        attempt->product = *hit;
        restore_log(attempt);
        struct event ended = {.type = EVENT_WORK_FINISHED, .output = *hit->output ? hit->output : NULL};
        attempt->work_ended = arena_copy(attempt->arena, &ended, sizeof ended);
    } else {
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "its cached result no longer fits the project");
    }
    attempt_next(attempt);
}

void stage_restore(struct attempt *attempt) {
    if (attempt->view)
        workers_run(restore_on_view, after_restoring, attempt);
    else
        after_restoring(attempt);
}

static void clear_outputs(void *data) {
    struct attempt *attempt = data;
    struct memo *memo = attempt->lookup->memo;
    g_autofree char *aside =
        store_attempt_file(attempt->run->folder, "replaced", attempt->node->id, attempt->state->index, "old");
    if (memo_key(memo))
        attempt->cleared = arena_adopt(
            attempt->arena, ownership_clear(&attempt->run->memos, attempt->node, memo_key(memo), aside),
            (GDestroyNotify)g_ptr_array_unref);
    memo_note_outputs(memo);
}

static void after_clearing(void *attempt) {
    attempt_next(attempt);
}

void stage_clear(struct attempt *attempt) {
    workers_run_unless(memo_site_is_brief(&attempt->run->memos, attempt->node->outputs, true), clear_outputs,
                       after_clearing, attempt);
}

void caching_gather(struct attempt *attempt, struct edits change) {
    const struct memo_site *site = &attempt->run->memos;
    if (attempt->cleared)
        ownership_claim(site, attempt->node, attempt->cleared,
                        attempt->code ? memo_key(attempt->lookup->memo) : NULL);
    if (!site->cache || attempt->code || attempt_is_cached(attempt) ||
        (!attempt->node->outputs.count && !change.count))
        return;
    struct arena *arena = attempt->lookup ? attempt->lookup->arena : attempt->arena;
    if (!attempt->view)
        attempt->output_stamps = stamp_outputs(attempt->run, attempt->node, attempt->arena);
    attempt->uncacheable =
        !product_gather(site, attempt->node, attempt->view ? view_root(attempt->view) : site->tree, change,
                        attempt->lookup, arena, &attempt->product);
}

static void store(void *data) {
    struct lookup *lookup = data;
    memo_store(lookup->memo, &lookup->product);
}

static void after_storing(void *data) {
    struct lookup *lookup = data;
    lookup->run->stores_under_way--;
    lookup_free(lookup);
}

/* The key stands for the files that the needs made, so the result is sound only if those still lie untouched.
 * Returns how many they are. */
static int rely_on_needs(const struct lookup *lookup) {
    const struct run *run = lookup->run;
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_ptr_array_add(reached, (void *)lookup->node);
    int n_files = 0, further = MOST_NEEDS_PASSED_THROUGH;
    for (guint i = 0; i < reached->len; i++) {
        const struct node *node = reached->pdata[i];
        for (int j = 0; j < node->n_needs && (!i || further-- > 0); j++) {
            struct node *need = &run->plan->nodes[node->needs[j]];
            GTree *stamps = g_hash_table_lookup(run->handed_on, need);
            if (stamps) {
                memo_rely_on(lookup->memo, need->outputs, stamps);
                n_files += g_tree_nnodes(stamps);
            } else if (!need->outputs.count) {
                g_ptr_array_add(reached, need);
            }
        }
    }
    return n_files;
}

void caching_settle(struct run *run, const struct node *node, enum error_code code) {
    struct lookup *lookup = caching_lookup_of(run, node);
    if (lookup && lookup->was_stored && code && code != ERROR_ABORTED)
        memo_forget(&run->memos, memo_key(lookup->memo));
    if (!lookup || code)
        return;
    g_hash_table_steal(run->lookups, node);
    if (!lookup->is_storable) {
        lookup_free(lookup);
        return;
    }
    run->stores_under_way++;
    bool few_needed = rely_on_needs(lookup) <= FEW_STAMPS;
    /* A landing would change the inputs of a node that edits them, so its entry is made before it is over. */
    workers_run_unless(node->isolated || (few_needed && memo_site_is_brief(&run->memos, node->inputs, true) &&
                                          memo_site_is_brief(&run->memos, node->outputs, true)),
                       store, after_storing, lookup);
}

void caching_drop(struct run *run, const struct node *node) {
    g_hash_table_remove(run->lookups, node);
}

void caching_retract(struct run *run, const struct node *node) {
    const struct attempt_state *attempt = run_node_state(run, node)->attempt;
    if (run->memos.cache && attempt && attempt->cache_key)
        memo_forget(&run->memos, attempt->cache_key);
}

void caching_conclude(struct attempt *attempt) {
    struct lookup *lookup = attempt->lookup;
    const struct attempt_state *state = attempt->state;
    GTree *stamps = lookup && attempt_is_cached(attempt) ? lookup->restored : attempt->output_stamps;
    if (stamps)
        g_hash_table_insert(attempt->run->handed_on, (void *)attempt->node, g_tree_ref(stamps));
    else if (attempt->run->memos.cache)
        g_hash_table_remove(attempt->run->handed_on, attempt->node);
    if (!lookup)
        return;
    lookup->is_storable = !attempt->code && !attempt_is_cached(attempt) && !attempt->uncacheable &&
                          !state->cut && !state->masked && !state->ending;
    if (lookup->is_storable) {
        lookup->product = attempt->product;
        lookup->product.output = arena_take(lookup->arena, state_output(attempt->run->state, state));
        for (size_t end = attempt->output.size; end && attempt->output.bytes[end - 1] == '\n'; end--)
            lookup->product.newlines++;
    }
    if (review_due(attempt->node, state) < 0)
        caching_settle(attempt->run, attempt->node, attempt->code);
}
