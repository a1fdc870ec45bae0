/* Where the cache meets a node's life: looking it up before its first attempt, putting a hit in place of the
 * work, and storing a pass. */
#include "runner/engine/attempt.h"

#include "runner/cache/inputs.h"
#include "runner/cache/ownership.h"
#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/store/hashing.h"
#include "spec/text/path.h"
#include "verify/review.h"

#include <string.h>

#define REJECTED "a reviewer rejected it"

enum { SHORT_OUTPUT = 32 << 10 };

static GTree *stamp_outputs(const struct run *run, const struct node *node, struct arena *arena) {
    return arena_adopt(arena, inputs_stamp(&run->cache_context, node->outputs), (GDestroyNotify)g_tree_unref);
}

static void lookup_free(void *data) {
    struct lookup *lookup = data;
    g_clear_pointer(&lookup->entry, cache_entry_free);
    arena_free(lookup->arena);
}

void caching_open(struct run *run) {
    run->lookups = g_hash_table_new_full(NULL, NULL, NULL, lookup_free);
    run->seq_at_start = run->state->seq;
    if (!run->plan->has_inputs)
        return;
    run->cache_context = cache_context_open(run->plan, run->recorder->mask, false);
    run->cache_context.run_folder = run->folder;
    run->deps_hash = deps_hash_new(run->plan, &run->cache_context, run->state->id, &run->halt_reason);
    run->outbox = outbox_new(run->plan, &run->cache_context, run->deps_hash);
    for (const struct node *node = run->plan->nodes; node < run->plan->nodes + run->plan->n_nodes; node++) {
        const struct attempt_state *attempt = run_node_state(run, node)->attempt;
        if (attempt && attempt->change && attempt->result_digest && *attempt->result_digest)
            deps_hash_recall(run->deps_hash, node, attempt->result_digest);
    }
}

void caching_close(struct run *run) {
    g_clear_pointer(&run->outbox, outbox_free);
    g_clear_pointer(&run->deps_hash, deps_hash_free);
    g_hash_table_unref(run->lookups);
    g_autofree char *trouble = cache_context_close(&run->cache_context);
    if (trouble)
        recorder_notice(run->recorder, "warning    %s", trouble);
}

static void add_needs(struct lookup *lookup) {
    struct run *run = lookup->run;
    for (int i = 0; i < lookup->ancestry->n_needs; i++) {
        const struct ancestry *ancestry = lookup->ancestry->needs[i];
        const struct node_state *need = run_node_state(run, ancestry->node);
        g_autofree char *output = state_node_output(run->state, need);
        /* Of a cut output, the part that we lack may be what differs. */
        cache_entry_add_need(
            lookup->entry, need->attempt && need->attempt->cut ? run->state->id : status_names[need->status],
            output, ancestry->digest);
    }
}

static void restore_in_tree(void *data) {
    struct lookup *lookup = data;
    hashing_heed(&lookup->run->halt_reason);
    if (lookup->hit && !lookup->on_workspace &&
        cache_entry_restore(lookup->entry, lookup->run->cache_context.tree, false) < 0)
        lookup->hit = NULL;
    hashing_heed(NULL);
    if (lookup->hit && !lookup->on_workspace && lookup->node->outputs.count)
        lookup->restored = stamp_outputs(lookup->run, lookup->node, lookup->arena);
    if (lookup->on_workspace && !lookup->node->isolated)
        cache_entry_note_outputs(lookup->entry);
}

static void after_readonly_command_up(void *data) {
    const struct lookup *lookup = data;
    const char *aside = cache_entry_aside(lookup->entry);
    if (aside)
        recorder_notice(lookup->run->recorder,
                        "restored   %s: its outputs had been altered; that version is in %s",
                        lookup->node->id, path_within(lookup->run->folder->root, aside));
    task_start(lookup->run, lookup->node);
}

static void find(void *data) {
    struct lookup *lookup = data;
    hashing_heed(&lookup->run->halt_reason);
    if (!lookup->is_read)
        cache_entry_read(lookup->entry, lookup->overlay, true);
    const struct node_result *hit = cache_entry_find(lookup->entry);
    hashing_heed(NULL);
    lookup->was_stored = hit;
    lookup->hit = lookup->run->options->no_cache ? NULL : hit;
}

static void after_finding(void *data) {
    struct lookup *lookup = data;
    struct run *run = lookup->run;
    const char *absent = cache_entry_absent(lookup->entry);
    if (absent && !run->told_of_absence)
        recorder_notice(run->recorder, "warning    %s: its input %s matches no file, so it is not cached",
                        lookup->node->id, absent);
    run->told_of_absence |= absent != NULL;
    outbox_tend(run->outbox);
    deps_hash_begin(run->deps_hash, lookup->node);
    workers_run_unless(lookup->hit ? cache_entry_restore_is_brief(lookup->entry)
                                   : cache_context_is_brief(&run->cache_context, lookup->node->outputs, true),
                       restore_in_tree, after_readonly_command_up, lookup);
}

static void after_tracing(void *data, const struct ancestry *ancestry) {
    struct lookup *lookup = data;
    struct run *run = lookup->run;
    g_autoptr(GPtrArray) layers = run->project ? ledger_layers(run, lookup->node) : NULL;
    lookup->overlay = layers ? edits_combine(lookup->arena, layers) : (struct edits){0};
    lookup->on_workspace = lookup->node->isolated || (layers && layers->len);
    lookup->ancestry = ancestry;
    add_needs(lookup);
    lookup->is_read = cache_entry_read(lookup->entry, lookup->overlay, false);
    if (lookup->is_read && cache_entry_find_is_brief(lookup->entry)) {
        find(lookup);
        after_finding(lookup);
    } else {
        workers_run(find, after_finding, lookup);
    }
}

void caching_look_up(struct run *run, const struct node *node) {
    struct arena *arena = arena_new();
    struct lookup *lookup = ARENA_NEW(arena, struct lookup, 1);
    *lookup = (struct lookup){.run = run,
                              .node = node,
                              .arena = arena,
                              .entry = cache_entry_new(&run->cache_context, run->plan, node)};
    g_hash_table_insert(run->lookups, (void *)node, lookup);
    deps_hash_trace(run->deps_hash, node, after_tracing, lookup);
}

struct lookup *caching_lookup_of(const struct run *run, const struct node *node) {
    return g_hash_table_lookup(run->lookups, node);
}

struct restoring {
    struct attempt *attempt;
    char *log; /* so that `logs` and the archive show what a command printed when it did run; or NULL */
    GError *error;
};

static void restore(void *data) {
    struct restoring *job = data;
    struct attempt *attempt = job->attempt;
    struct lookup *lookup = attempt->lookup;
    hashing_heed(&attempt->run->halt_reason);
    if (attempt->workspace &&
        cache_entry_restore(lookup->entry, workspace_root(attempt->workspace), false) < 0)
        lookup->hit = NULL;
    hashing_heed(NULL);
    if (!lookup->hit)
        return;
    g_autofree char *ending = g_strnfill((gsize)lookup->hit->newlines, '\n');
    const char *output = arena_take(attempt->arena, g_strconcat(lookup->hit->output, ending, NULL));
    attempt->output = (struct subject){output, strlen(output), false};
    if (job->log)
        files_write(job->log, attempt->output.bytes, attempt->output.size, &job->error);
}

static void after_restoring(void *data) {
    struct restoring *job = data;
    struct attempt *attempt = job->attempt;
    const struct node_result *hit = g_steal_pointer(&attempt->lookup->hit);
    if (job->error)
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "%s", job->error->message);
    g_clear_error(&job->error);
    g_free(job->log);
    if (hit) {
        attempt->result = *hit;
        struct event ended = {.type = EVENT_WORK_FINISHED,
                              .work_finished.output = *hit->output ? hit->output : NULL};
        attempt->work_ended = arena_copy(attempt->arena, &ended, sizeof ended);
    } else if (attempt->run->halt_reason) {
        attempt_fail(attempt, ERROR_ABORTED, "%s", attempt->run->halt_reason);
    } else {
        attempt_fail(attempt, ERROR_SPAWN_FAILED, "its cached result no longer fits the project");
    }
    attempt_next(attempt);
}

void stage_restore(struct attempt *attempt) {
    const struct node_result *hit = attempt->lookup->hit;
    size_t size = strnlen(hit->output, SHORT_OUTPUT) + (size_t)hit->newlines;
    struct restoring *job = ARENA_NEW(attempt->arena, struct restoring, 1);
    job->attempt = attempt;
    if (size && !attempt->node->prompt)
        job->log = store_attempt_file(attempt->run->folder, "logs", attempt->node->id, attempt->state->index,
                                      "stdout");
    if (attempt->workspace || size >= SHORT_OUTPUT) {
        workers_run(restore, after_restoring, job);
        return;
    }
    restore(job);
    after_restoring(job);
}

static void clear_outputs(void *data) {
    struct attempt *attempt = data;
    struct cache_entry *entry = attempt->lookup->entry;
    g_autofree char *aside =
        store_attempt_file(attempt->run->folder, "replaced", attempt->node->id, attempt->state->index, "old");
    hashing_heed(&attempt->run->halt_reason);
    if (cache_entry_key(entry))
        attempt->cleared = arena_adopt(
            attempt->arena,
            ownership_clear(&attempt->run->cache_context, attempt->node, cache_entry_key(entry), aside),
            (GDestroyNotify)g_ptr_array_unref);
    hashing_heed(NULL);
    cache_entry_note_outputs(entry);
}

static void after_clearing(void *attempt) {
    attempt_next(attempt);
}

void stage_clear(struct attempt *attempt) {
    workers_run_unless(cache_context_is_brief(&attempt->run->cache_context, attempt->node->outputs, true),
                       clear_outputs, after_clearing, attempt);
}

static void gather(struct attempt *attempt, struct edits change) {
    const struct cache_context *context = &attempt->run->cache_context;
    if (attempt->cleared)
        ownership_claim(context, attempt->node, attempt->cleared,
                        attempt->code ? cache_entry_key(attempt->lookup->entry) : NULL);
    if (!context->cache || attempt->code || attempt_is_cached(attempt) ||
        (!attempt->node->outputs.count && !change.count))
        return;
    struct arena *arena = attempt->lookup ? attempt->lookup->arena : attempt->arena;
    if (!attempt->workspace)
        attempt->output_stamps = stamp_outputs(attempt->run, attempt->node, attempt->arena);
    attempt->uncacheable = !node_result_gather(
        context, attempt->node, attempt->workspace ? workspace_root(attempt->workspace) : context->tree,
        change, attempt->lookup, arena, &attempt->result);
}

void caching_gather(struct attempt *attempt, struct edits change) {
    hashing_heed(&attempt->run->halt_reason);
    gather(attempt, change);
    hashing_heed(NULL);
}

static void settle(struct lookup *lookup, enum error_code code, void (*then)(void *data), void *data) {
    struct run *run = lookup->run;
    if (lookup->was_stored && code && code != ERROR_ABORTED)
        outbox_forget(run->outbox, cache_entry_key(lookup->entry));
    bool is_new = !code && run_node_state(run, lookup->node)->attempt->kind != ATTEMPT_CACHE;
    if (is_new && lookup->refusal)
        outbox_refuse(run->outbox, lookup->node, lookup->entry, lookup->refusal);
    struct cache_entry *entry = is_new && !lookup->refusal ? g_steal_pointer(&lookup->entry) : NULL;
    const struct ancestry *ancestry = lookup->ancestry;
    if (!code)
        g_hash_table_remove(run->lookups, lookup->node);
    if (entry)
        outbox_store(run->outbox, entry, ancestry, then, data);
    else if (then)
        then(data);
}

void caching_settle(struct run *run, const struct node *node, enum error_code code) {
    struct lookup *lookup = caching_lookup_of(run, node);
    if (lookup)
        settle(lookup, code, NULL, NULL);
}

static const char *describe_failure(const struct node_state *state) {
    for (const struct check_result *check = state->attempt->checks; check; check = check->next)
        if (g_strcmp0(check->clause, CLAUSE_FINDINGS) == 0)
            return REJECTED;
    return state_has_verdict(state) ? "it failed" : "it was cut short";
}

void caching_withhold(struct run *run, const struct node *node) {
    if (run->deps_hash && node)
        deps_hash_record(run->deps_hash, node, NULL, NULL);
}

void caching_drop(struct run *run, const struct node *node) {
    const struct node_state *state = run_node_state(run, node);
    const struct lookup *lookup = caching_lookup_of(run, node);
    if (run->outbox && state->status != STATUS_PASSED && state->attempt && state->attempt->index) {
        if (node_may_be_cached(node))
            outbox_refuse(run->outbox, node, lookup ? lookup->entry : NULL, describe_failure(state));
        if (state->attempt->change)
            caching_withhold(run, node);
    }
    g_hash_table_remove(run->lookups, node);
}

static void take_back(struct run *run, const struct node *node, const char *reason) {
    const struct attempt_state *attempt = run_node_state(run, node)->attempt;
    if (!run->outbox || !attempt || !attempt->cache_key)
        return;
    outbox_forget(run->outbox, attempt->cache_key);
    outbox_refuse(run->outbox, node, NULL, reason);
}

void caching_retract(struct run *run, const struct node *node) {
    take_back(run, node, "its checks failed on the run's combined changes");
}

void caching_reject(struct run *run, const struct node *node) {
    take_back(run, node, REJECTED);
}

/* What keeps a passed attempt out of the cache, as far as the attempt shows; or NULL. */
static char *describe_obstacle(const struct attempt *attempt) {
    const struct attempt_state *state = attempt->state;
    if (!attempt->lookup)
        return g_strdup(state->round ? "it was revised for a reviewer" : "it was begun before a resume");
    if (state->ending)
        return g_strdup("it left a process running, such as a server");
    if (state->cut)
        return g_strdup("its output was longer than 1 MiB");
    if (state->masked)
        return g_strdup("its output held a secret");
    if (!attempt->uncacheable)
        return NULL;
    struct edits files = attempt->result.files;
    for (size_t i = 0; i < files.count && !attempt->run->halt_reason; i++) {
        if (edit_is_gitlink(&files.items[i]))
            return g_strdup_printf("it moved the submodule %s", files.items[i].path);
        if (!files.items[i].before.mode && !files.items[i].after.mode)
            return g_strdup_printf("its output %s could not be read", files.items[i].path);
    }
    return g_strdup(attempt->run->halt_reason ? "the run was stopped" : "one of its files held a secret");
}

static void prepare_entry(void *data) {
    const struct attempt *attempt = data;
    struct lookup *lookup = attempt->lookup;
    for (size_t end = attempt->output.size; end && attempt->output.bytes[end - 1] == '\n'; end--)
        lookup->result.newlines++;
    lookup->refusal = arena_take(lookup->arena, cache_entry_prepare(lookup->entry, &lookup->result));
}

static void after_preparing(void *data) {
    struct attempt *attempt = data;
    if (review_due(attempt->node, attempt->state) < 0)
        settle(attempt->lookup, attempt->code, attempt_close, attempt);
    else
        attempt_close(attempt);
}

static void hand_on(const struct attempt *attempt) {
    const char *digest = attempt->result.digest.hex;
    deps_hash_record(attempt->run->deps_hash, attempt->node, *digest ? digest : NULL,
                     attempt->lookup && attempt_is_cached(attempt) ? attempt->lookup->restored
                                                                   : attempt->output_stamps);
}

void caching_conclude(struct attempt *attempt) {
    struct run *run = attempt->run;
    const struct node *node = attempt->node;
    struct lookup *lookup = attempt->lookup;
    bool counts = run->outbox && !attempt->rechecked && attempt->state->index,
         is_new = counts && !attempt->code && !attempt_is_cached(attempt) && node_may_be_cached(node);
    if (counts && !attempt->state->resumed)
        hand_on(attempt);
    const char *obstacle =
        is_new ? arena_take(lookup ? lookup->arena : attempt->arena, describe_obstacle(attempt)) : NULL;
    if (!lookup) {
        if (obstacle)
            outbox_refuse(run->outbox, node, NULL, obstacle);
        attempt_close(attempt);
        return;
    }
    lookup->refusal = obstacle;
    if (is_new && !obstacle) {
        lookup->result = attempt->result;
        lookup->result.output = arena_take(lookup->arena, state_output(run->state, attempt->state));
        if (!state_outputs_were_read(run->state, NULL)) { /* the run is about to halt, and says why */
            attempt_close(attempt);
            return;
        }
        /* The attempt waits, since a landing or a dependent may go on to change its inputs. */
        if (attempt->state->change || attempt->output.size >= SHORT_OUTPUT ||
            !cache_context_is_brief(&run->cache_context, node->inputs, true) ||
            !cache_context_is_brief(&run->cache_context, node->outputs, true)) {
            workers_run(prepare_entry, after_preparing, attempt);
            return;
        }
        prepare_entry(attempt);
    }
    after_preparing(attempt);
}
