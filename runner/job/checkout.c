#include "runner/job/checkout.h"

#include "runner/job/gateway.h"
#include "runner/job/layers.h"
#include "runner/process/workers.h"
#include "runner/sandbox/sandbox.h"
#include "spec/text/path.h"
#include "verify/conflict.h"
#include "verify/repair.h"

/* The layers of a batch of jobs, written once by the first that needs them. It is counted, and safe in any
 * thread. */
struct shared_layers {
    GMutex lock;
    struct arena *arena; /* NULL until they have been */
    struct layers layers;
    struct workspace *frozen; /* NULL where that would save nothing */
};

struct checkouts {
    struct rwlock tree_lock, port_lock;
    int batch;
    struct shared_layers *shared; /* of that batch, or NULL */
};

/* All that a worker sees. */
struct opening {
    struct project *project;
    enum backend_kind backend;
    struct arena *arena; /* lives as long as the job */
    struct layering layering;
    struct layers layers;
    struct workspace_contents contents;
    struct snapshot_scope scope;
    struct hiding hiding;
    struct shared_layers *shared, *outdated;
    struct workspace *workspace;
    struct gateway *gateway; /* or NULL */
    bool settles_for_good;
    GError *error;
};

struct checkout {
    struct opening opening; /* first, so that it leads here */
    struct execution *execution;
    bool is_for_work, is_aside, with_own_change, holds_lock;
    struct edits (*carry)(struct execution *execution);
};

static void clear_shared(void *data) {
    struct shared_layers *shared = data;
    g_clear_pointer(&shared->frozen, workspace_close);
    g_clear_pointer(&shared->arena, arena_free);
    g_mutex_clear(&shared->lock);
}

static void release_shared(struct shared_layers *shared) {
    g_atomic_rc_box_release_full(shared, clear_shared);
}

bool checkouts_open(struct job_host *host, const GPtrArray *replayed, GError **error) {
    g_autofree char *store = g_build_filename(host->folder->root, STORE_FOLDER, NULL),
                    *blobs = g_build_filename(host->folder->path, STORE_BLOBS, NULL);
    host->project = project_new(
        &(struct project_request){host->plan->project, store, blobs, host->recorder->mask, replayed}, error);
    if (host->project)
        sandbox_probe(host->project, &host->plan->fleet.policy);
    host->checkouts = host->project ? g_new0(struct checkouts, 1) : NULL;
    return host->project;
}

void checkouts_close(struct job_host *host) {
    if (host->checkouts)
        g_clear_pointer(&host->checkouts->shared, release_shared);
    g_clear_pointer(&host->checkouts, g_free);
    g_clear_pointer(&host->project, project_free);
}

struct rwlock *checkouts_tree_lock(struct checkouts *checkouts) {
    return &checkouts->tree_lock;
}

struct rwlock *checkouts_port_lock(struct checkouts *checkouts) {
    return &checkouts->port_lock;
}

struct checkout *checkout_new(struct execution *execution) {
    g_autoptr(GError) error = NULL;
    struct checkout *checkout = ARENA_NEW(execution->arena, struct checkout, 1);
    checkout->execution = execution;
    checkout->opening.project = execution->host->project;
    checkout->opening.backend = sandbox_choose(execution->host->project, execution->node->backend, &error);
    if (error)
        execution_fail(execution, ERROR_POLICY_DENIED, "%s", error->message);
    return error ? NULL : checkout;
}

enum backend_kind checkout_backend(const struct checkout *checkout) {
    return checkout->opening.backend;
}

bool checkout_carries_edits(const struct checkout *checkout) {
    return checkout->opening.contents.carried.count;
}

static void unlock(struct checkout *checkout) {
    if (checkout->holds_lock)
        rwlock_leave(&checkout->execution->host->checkouts->tree_lock);
    checkout->holds_lock = false;
}

static void finish_step(void *data) {
    struct checkout *checkout = data;
    struct execution *execution = checkout->execution;
    execution->workspace = checkout->opening.workspace;
    execution->layers = execution->workspace ? &checkout->opening.layers : NULL;
    if (checkout->is_for_work || !execution->workspace)
        unlock(checkout);
    execution_workspace_error(execution, g_steal_pointer(&checkout->opening.error));
    execution_continue(execution);
}

static bool share_layers(struct opening *opening) {
    struct shared_layers *shared = opening->shared;
    g_mutex_lock(&shared->lock);
    if (!shared->arena) {
        shared->arena = arena_new();
        if (!layers_compose(&opening->layering, shared->arena, &shared->layers, &opening->error))
            g_clear_pointer(&shared->arena, arena_free);
        else if (opening->backend == BACKEND_OVERLAY)
            shared->frozen = workspace_freeze(opening->project, shared->layers.edits);
    }
    opening->layers = shared->layers;
    opening->contents.frozen = shared->frozen;
    g_mutex_unlock(&shared->lock);
    return !opening->error;
}

static bool is_refused(const struct opening *opening) {
    return opening->layering.blend == BLEND_WHOLE && opening->layers.last.conflict.change;
}

static void open_workspace(void *data) {
    struct opening *opening = data;
    g_clear_pointer(&opening->outdated, release_shared);
    if (!(opening->shared
              ? share_layers(opening)
              : layers_compose(&opening->layering, opening->arena, &opening->layers, &opening->error)) ||
        is_refused(opening))
        return;
    opening->contents.layers = opening->layers.edits;
    if (opening->layering.keeps_last_apart)
        opening->contents.carried = opening->layers.last.edits;
    opening->workspace =
        workspace_open(opening->project, opening->backend, opening->contents, &opening->error);
    if (opening->workspace && opening->gateway)
        gateway_prepare(opening->gateway, opening->workspace);
}

static void finish_opening(void *data) {
    struct checkout *checkout = data;
    const struct opening *opening = data;
    if (opening->workspace && opening->gateway)
        gateway_open(opening->gateway);
    if (!opening->error && is_refused(opening))
        execution_conflict(checkout->execution, opening->layers.last.conflict);
    finish_step(checkout);
}

static bool weakened_a_check(const struct check_result *checks, const char *path) {
    for (; checks; checks = checks->next)
        for (size_t i = 0; i < json_array_size(checks->files); i++)
            if (!g_strcmp0(json_string_value(json_array_get(checks->files, i)), path))
                return true;
    return false;
}

static struct edits allowed_edits(struct arena *arena, const struct change *change,
                                  const struct check_result *checks) {
    struct edits edits = {ARENA_NEW(arena, struct edit, change ? change->edits.count : 0), 0};
    for (size_t i = 0; change && i < change->edits.count; i++)
        if (!(change->edits.items[i].traits & EDIT_REFUSED) &&
            !weakened_a_check(checks, change->edits.items[i].path))
            edits.items[edits.count++] = change->edits.items[i];
    return edits;
}

/* A repair starts from the edits that it corrects. So does new work on a new base, as far as they fit on it.
 */
static void carry_earlier_work(const struct checkout *checkout, struct layering *layering) {
    struct execution *execution = checkout->execution;
    const struct attempt_state *attempt = execution->job->attempt, *corrected = repair_subject(attempt);
    const struct change *sent_back = attempt->revises ? attempt->revises->change : NULL;
    struct change *carried = ARENA_NEW(execution->arena, struct change, 1);
    layering->last = carried;
    layering->keeps_last_apart = true;
    layering->blend = attempt->kind == ATTEMPT_MERGE || !corrected ? BLEND_PARTLY : BLEND_BY_FORCE;
    if (checkout->carry) {
        carried->edits = checkout->carry(execution);
        layering->blend = BLEND_OVERWRITE;
    } else if (attempt->unfinished) {
        carried->edits = allowed_edits(execution->arena, attempt->unfinished, NULL);
    } else if (corrected) {
        carried->edits = allowed_edits(execution->arena, corrected->change, corrected->checks);
    } else if (sent_back && sent_back->status != CHANGE_LANDED) {
        carried->edits = allowed_edits(execution->arena, sent_back, NULL);
    }
}

static GPtrArray *keep_list(const struct execution *execution, GPtrArray *list) {
    return arena_adopt(execution->arena, list, (GDestroyNotify)g_ptr_array_unref);
}

/* The program that does the work need not be committed. */
static GPtrArray *list_own_programs(const struct execution *execution) {
    const struct assignment *assignment = execution->job->assignment;
    struct strings words = assignment ? assignment->agent->run.words : execution->node->run.words;
    GPtrArray *paths = keep_list(execution, g_ptr_array_new());
    for (int i = 0; i < words.count; i++) {
        g_autofree char *path = g_canonicalize_filename(words.items[i], execution->dir);
        if (path_within(execution->host->plan->project, path))
            g_ptr_array_add(paths, (void *)arena_string(execution->arena,
                                                        path_within(execution->host->plan->project, path)));
    }
    return paths;
}

/* What has landed meanwhile is in the tree already. */
static GPtrArray *list_layers(const struct execution *execution) {
    const struct job *job = execution->job;
    GPtrArray *layers = keep_list(execution, g_ptr_array_new());
    for (guint i = job->probe.absent ? job->probe.absent->len : 0; i-- > 0;)
        if (((const struct change *)job->probe.absent->pdata[i])->status == CHANGE_LANDED)
            g_ptr_array_add(layers, change_reverse(execution->arena, job->probe.absent->pdata[i]));
    for (guint i = 0; i < job->layers->len; i++)
        if (((const struct change *)job->layers->pdata[i])->status != CHANGE_LANDED)
            g_ptr_array_add(layers, job->layers->pdata[i]);
    return layers;
}

static void join_batch(struct checkouts *checkouts, int batch, struct opening *opening) {
    if (checkouts->batch != batch) {
        opening->outdated = checkouts->shared;
        checkouts->shared = g_atomic_rc_box_new0(struct shared_layers);
        checkouts->batch = batch;
    }
    opening->shared = g_atomic_rc_box_acquire(checkouts->shared);
}

/* In a replay, the archive's copies stand in for the hidden files that lay outside the project. */
static const struct stand_in *find_stand_ins(const struct execution *execution) {
    const struct node *node = execution->node;
    struct stand_in *all =
        ARENA_NEW(execution->arena, struct stand_in, (size_t)node->hidden_outside.count + 1);
    for (int i = 0; i < node->hidden_outside.count; i++)
        all[i] = (struct stand_in){
            node->hidden_outside.items[i],
            arena_take(execution->arena, g_build_filename(execution->host->plan->project, "..", STORE_HIDDEN,
                                                          node->hidden_names[i], NULL))};
    return all;
}

static void begin_opening(void *data) {
    struct checkout *checkout = data;
    struct execution *execution = checkout->execution;
    struct opening *opening = &checkout->opening;
    checkout->holds_lock = !checkout->is_aside;
    opening->arena = arena_adopt(execution->arena, arena_new(), (GDestroyNotify)arena_free);
    opening->layering = layers_describe(execution->host, list_layers(execution));
    opening->layering.last = checkout->with_own_change ? execution->job->attempt->change : NULL;
    /* In a replay, the user's edits of that time are not there to be merged with. */
    opening->layering.blend = execution->host->recording ? BLEND_BY_FORCE : BLEND_WHOLE;
    opening->contents = (struct workspace_contents){
        .stand_ins = execution->host->recording ? find_stand_ins(execution) : NULL};
    if (checkout->is_for_work) {
        opening->scope = (struct snapshot_scope){execution->node->writes, execution->node->outputs};
        opening->contents.scope = &opening->scope;
        opening->hiding = (struct hiding){execution->node->hidden, execution->node->hidden_outside,
                                          execution->host->plan->cache.dir};
        opening->contents.hiding =
            node_hides_files(execution->node) && execution->job->assignment ? &opening->hiding : NULL;
        carry_earlier_work(checkout, &opening->layering);
        opening->layering.spared = opening->layering.from_commit ? list_own_programs(execution) : NULL;
        opening->contents.landed =
            keep_list(execution, g_ptr_array_copy(execution->host->recorder->state->landed, NULL, NULL));
    }
    if (execution->job->batch)
        join_batch(execution->host->checkouts, execution->job->batch, opening);
    opening->gateway = gateway_new(execution, opening->contents.hiding, !checkout->is_aside);
    workers_run(open_workspace, finish_opening, checkout);
}

void checkout_open_for_work(struct checkout *checkout, struct edits (*carry)(struct execution *execution)) {
    checkout->is_for_work = true;
    checkout->carry = carry;
    rwlock_enter(&checkout->execution->host->checkouts->tree_lock, false, begin_opening, checkout);
}

void checkout_open_for_checks(struct checkout *checkout, bool with_own_change) {
    checkout->is_for_work = false;
    checkout->with_own_change = with_own_change;
    rwlock_enter(&checkout->execution->host->checkouts->tree_lock, false, begin_opening, checkout);
}

void checkout_open_aside(struct checkout *checkout) {
    checkout->is_aside = true;
    begin_opening(checkout);
}

static void settle_workspace(void *data) {
    struct opening *opening = data;
    workspace_settle(opening->workspace, opening->settles_for_good, &opening->error);
}

void checkout_settle(struct checkout *checkout, bool for_good) {
    checkout->opening.settles_for_good = for_good;
    workers_run(settle_workspace, finish_step, checkout);
}

static void close_workspace(void *data) {
    struct opening *opening = data;
    g_clear_pointer(&opening->workspace, workspace_close);
    g_clear_pointer(&opening->shared, release_shared);
}

void checkout_close(struct checkout *checkout) {
    g_clear_pointer(&checkout->opening.gateway, gateway_close);
    if (checkout->opening.workspace || checkout->opening.shared)
        workers_run(close_workspace, finish_step, checkout);
    else
        finish_step(checkout);
}
