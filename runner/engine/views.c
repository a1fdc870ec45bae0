/* The stages that open an attempt's workspaces and close them again. */
#include "runner/engine/attempt.h"

#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "verify/repair.h"

#include <errno.h>

struct job {
    struct attempt *attempt;
    GError *error;
    struct workspace_contents contents;
    struct snapshot_scope scope;
};

static struct job *job_new(struct attempt *attempt) {
    struct job *job = ARENA_NEW(attempt->arena, struct job, 1);
    job->attempt = attempt;
    return job;
}

/* A full disk is our trouble. A path that is blocked or unreadable is the attempt's. */
void attempt_report_workspace_error(struct attempt *attempt, GError *taken) {
    g_autoptr(GError) error = taken;
    if (error && (error->code == ENOTDIR || error->code == EISDIR))
        attempt_fail(attempt, ERROR_CONFLICT, "the accepted changes no longer fit the project: %s",
                     error->message);
    else if (error && (error->code == EACCES || error->code == ENAMETOOLONG))
        attempt_fail(attempt, ERROR_AGENT_ERROR, "its workspace cannot be used: %s", error->message);
    else if (error)
        attempt_fault(attempt, g_steal_pointer(&error));
}

static void finish_job(void *data) {
    struct job *job = data;
    attempt_report_workspace_error(job->attempt, job->error);
    attempt_next(job->attempt);
}

static void leave_gate(struct attempt *attempt) {
    if (attempt->holds_gate)
        gate_leave(&attempt->run->tree_gate);
    attempt->holds_gate = false;
}

static void open_workspace(void *data) {
    struct job *job = data;
    struct attempt *attempt = job->attempt;
    attempt->workspace = workspace_open(attempt->run->project, attempt->backend, job->contents, &job->error);
}

static void after_opening(void *data) {
    struct job *job = data;
    /* Checks hold the gate to the end, so that what they pass is a tree that existed. */
    if (job->attempt->phase == PHASE_WORK)
        leave_gate(job->attempt);
    finish_job(job);
}

static struct edits allowed_edits(struct arena *arena, const struct change *change) {
    struct edits edits = {ARENA_NEW(arena, struct edit, change ? change->edits.count : 0), 0};
    for (size_t i = 0; change && i < change->edits.count; i++)
        if (!(change->edits.items[i].traits & EDIT_REFUSED))
            edits.items[edits.count++] = change->edits.items[i];
    return edits;
}

/* Work that was sent back is kept, but not over a file that an earlier node has revised meanwhile. */
static struct edits revised_edits(struct attempt *attempt, const struct change *change, struct edits layers) {
    g_autoptr(GPtrArray) bases = g_ptr_array_new();
    for (size_t i = 0; change && i < json_array_size(change->builds_on); i++) {
        struct change *base =
            state_change(attempt->run->state, json_integer_value(json_array_get(change->builds_on, i)));
        if (base && base->status != CHANGE_LANDED)
            g_ptr_array_add(bases, base);
    }
    struct edits old = edits_combine(attempt->arena, bases), all = allowed_edits(attempt->arena, change),
                 kept = {all.items, 0};
    for (size_t i = 0; i < all.count; i++) {
        const struct edit *now = edits_find(layers, all.items[i].path);
        if (now ? version_equal(&now->after, &all.items[i].before) : !edits_find(old, all.items[i].path))
            kept.items[kept.count++] = all.items[i];
    }
    return kept;
}

static struct edits carried_edits(struct attempt *attempt, struct edits layers) {
    const struct attempt_state *state = attempt->state, *corrected = repair_subject(state);
    if (attempt->phase != PHASE_WORK)
        return (struct edits){0};
    if (attempt->post.recorded)
        return replay_edits(attempt);
    if (state->unfinished || corrected)
        return allowed_edits(attempt->arena, state->unfinished ?: corrected->change);
    return state->revises && state->revises->change && state->revises->change->status != CHANGE_LANDED
               ? revised_edits(attempt, state->revises->change, layers)
               : (struct edits){0};
}

static void begin_opening(void *data) {
    struct job *job = data;
    struct attempt *attempt = job->attempt;
    attempt->holds_gate = true;
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    for (guint i = attempt->probe ? attempt->probe->absent->len : 0; i-- > 0;) {
        const struct change *change = attempt->probe->absent->pdata[i];
        if (change->status == CHANGE_LANDED)
            g_ptr_array_add(layers, change_reverse(attempt->arena, change));
    }
    /* What has landed meanwhile is in the tree already. */
    for (guint i = 0; i < attempt->layers->len; i++)
        if (((const struct change *)attempt->layers->pdata[i])->status != CHANGE_LANDED)
            g_ptr_array_add(layers, attempt->layers->pdata[i]);
    if (attempt->phase == PHASE_VERIFY)
        g_ptr_array_add(layers, attempt->state->change);
    job->contents.frozen = attempt->backend == BACKEND_OVERLAY ? attempt->frozen : NULL;
    if (!job->contents.frozen)
        job->contents.layers = edits_combine(attempt->arena, layers);
    job->contents.carried = carried_edits(attempt, job->contents.layers);
    attempt->carries_edits = job->contents.carried.count;
    if (attempt->phase == PHASE_WORK) {
        job->scope = (struct snapshot_scope){attempt->node->writes, attempt->node->outputs};
        job->contents.scope = &job->scope;
        job->contents.landed =
            arena_adopt(attempt->arena, ledger_landed(attempt->run), (GDestroyNotify)g_ptr_array_unref);
    }
    workers_run(open_workspace, after_opening, job);
}

void stage_open_workspace(struct attempt *attempt) {
    gate_enter(&attempt->run->tree_gate, false, begin_opening, job_new(attempt));
}

static void close_workspace(void *data) {
    struct job *job = data;
    workspace_close(g_steal_pointer(&job->attempt->workspace));
}

static void after_closing(void *data) {
    leave_gate(((struct job *)data)->attempt);
    finish_job(data);
}

void stage_close_workspace(struct attempt *attempt) {
    if (attempt->workspace)
        workers_run(close_workspace, after_closing, job_new(attempt));
    else
        after_closing(job_new(attempt));
}

static void settle_workspace(void *data) {
    struct job *job = data;
    workspace_settle(job->attempt->workspace, &job->error);
}

void stage_settle(struct attempt *attempt) {
    workers_run(settle_workspace, finish_job, job_new(attempt));
}
