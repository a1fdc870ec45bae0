/* The stages that open an attempt's views, find what it changed, and close them again. */
#include "runner/engine/attempt.h"

#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/workspace/blobs.h"
#include "runner/workspace/git.h"
#include "runner/workspace/worktree.h"
#include "spec/text/glob.h"
#include "verify/check.h"
#include "verify/repair.h"
#include "verify/writes.h"

#include <errno.h>
#include <string.h>

enum { MOST_VIOLATIONS = 20, MOST_DROPPED = 100 };

struct job {
    struct attempt *attempt;
    GError *error;
    struct view_contents contents;
    struct audit audit;
    const char *missing_output;
};

static struct job *job_new(struct attempt *attempt) {
    struct job *job = ARENA_NEW(attempt->arena, struct job, 1);
    job->attempt = attempt;
    return job;
}

/* A full disk is our trouble. A path that is blocked or unreadable is the attempt's. */
static void report_error(struct job *job) {
    g_autoptr(GError) error = job->error;
    if (error && (error->code == ENOTDIR || error->code == EISDIR))
        attempt_fail(job->attempt, ERROR_CONFLICT, "the accepted changes no longer fit the project: %s",
                     error->message);
    else if (error && (error->code == EACCES || error->code == ENAMETOOLONG))
        attempt_fail(job->attempt, ERROR_AGENT_ERROR, "its view cannot be used: %s", error->message);
    else if (error)
        attempt_fault(job->attempt, g_steal_pointer(&error));
}

static void leave_gate(struct attempt *attempt) {
    if (attempt->holds_gate)
        gate_leave(&attempt->run->tree_gate);
    attempt->holds_gate = false;
}

static void open_view(void *data) {
    struct job *job = data;
    struct attempt *attempt = job->attempt;
    attempt->view = view_open(attempt->run->site, attempt->workspace, job->contents, &job->error);
}

static void after_opening(void *data) {
    struct job *job = data;
    /* Checks hold the gate to the end, so that what they pass is a tree that existed. */
    if (job->attempt->phase == PHASE_WORK)
        leave_gate(job->attempt);
    report_error(job);
    attempt_next(job->attempt);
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
        if (base && base->fate != CHANGE_LANDED)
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
    return state->revises && state->revises->change && state->revises->change->fate != CHANGE_LANDED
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
        if (change->fate == CHANGE_LANDED)
            g_ptr_array_add(layers, change_reverse(attempt->arena, change));
    }
    /* What has landed meanwhile is in the tree already. */
    for (guint i = 0; i < attempt->layers->len; i++)
        if (((const struct change *)attempt->layers->pdata[i])->fate != CHANGE_LANDED)
            g_ptr_array_add(layers, attempt->layers->pdata[i]);
    if (attempt->phase == PHASE_VERIFY)
        g_ptr_array_add(layers, attempt->state->change);
    job->contents.frozen = attempt->workspace == WORKSPACE_OVERLAY ? attempt->frozen : NULL;
    if (!job->contents.frozen)
        job->contents.layers = edits_combine(attempt->arena, layers);
    job->contents.carried = carried_edits(attempt, job->contents.layers);
    attempt->carries_edits = job->contents.carried.count;
    workers_run(open_view, after_opening, job);
}

void stage_open_view(struct attempt *attempt) {
    gate_enter(&attempt->run->tree_gate, false, begin_opening, job_new(attempt));
}

static void close_view(void *data) {
    struct job *job = data;
    view_close(g_steal_pointer(&job->attempt->view));
}

static void finish_job(void *data) {
    struct job *job = data;
    report_error(job);
    attempt_next(job->attempt);
}

static void after_closing(void *data) {
    leave_gate(((struct job *)data)->attempt);
    finish_job(data);
}

void stage_close_view(struct attempt *attempt) {
    if (attempt->view)
        workers_run(close_view, after_closing, job_new(attempt));
    else
        after_closing(job_new(attempt));
}

static void settle_view(void *data) {
    struct job *job = data;
    view_settle(job->attempt->view, &job->error);
}

void stage_settle(struct attempt *attempt) {
    workers_run(settle_view, finish_job, job_new(attempt));
}

static void note_found(void *found, G_GNUC_UNUSED const char *path, G_GNUC_UNUSED const struct stat *status) {
    *(bool *)found = true;
}

static const char *find_missing_output(const struct attempt *attempt) {
    g_auto(Descriptor) tree = files_open_folder(AT_FDCWD, attempt->run->plan->project);
    for (int i = 0; i < attempt->node->outputs.count; i++) {
        const char *pattern = attempt->node->outputs.items[i];
        bool found = false;
        glob_walk(&(struct glob_walk){attempt->view ? view_root(attempt->view) : tree, true, false, NULL,
                                      note_found, &found},
                  pattern);
        if (!found)
            return pattern;
    }
    return NULL;
}

static void audit_view(void *data) {
    struct job *job = data;
    struct attempt *attempt = job->attempt;
    const struct site *site = attempt->run->site;
    job->missing_output =
        attempt->code || !attempt->node->outputs.count || (attempt->post.recorded && !attempt->node->prompt)
            ? NULL
            : find_missing_output(attempt);
    if (!attempt->view) {
        caching_gather(attempt, (struct edits){0});
        return;
    }
    job->audit = (struct audit){.outputs = attempt->node->outputs,
                                .keep_ignored = !attempt->node->prompt && !attempt->node->limits_writes,
                                .arena = attempt->arena};
    g_autofree char *patch = store_attempt_file(attempt->run->folder, "patches", attempt->node->id,
                                                attempt->state->index, "patch");
    if (view_audit(attempt->view, &job->audit, &job->error) && job->audit.edits.count &&
        git_write_patch(site, job->audit.edits, patch, &job->error) && attempt->post.assignment)
        blobs_sync(site->blobs, job->audit.edits, &job->error);
    caching_gather(attempt, job->audit.edits);
    close_view(job);
}

/* Shortens the paths until few enough remain: a folder with a slash stands for what was dropped in it. */
static json_t *summarise_dropped(const GPtrArray *paths, const struct mask *mask) {
    for (int depth = 8;; depth--) {
        g_autoptr(json_t) list = json_array();
        g_autofree char *last = NULL;
        for (guint i = 0; paths && i < paths->len && json_array_size(list) < MOST_DROPPED; i++) {
            const char *path = paths->pdata[i], *end = path;
            for (int level = 0; level < depth && *end; level++)
                end += strcspn(end, "/") + (strchr(end, '/') != NULL);
            g_autofree char *before = last;
            last = g_utf8_make_valid(path, end - path);
            if (g_strcmp0(before, last) != 0)
                json_array_append_new(list, json_string(last));
        }
        if (json_array_size(list) < MOST_DROPPED || depth == 1)
            return mask_json(mask, list) ?: g_steal_pointer(&list);
    }
}

void attempt_record_change(struct attempt *attempt, struct edits edits, const GPtrArray *dropped) {
    g_autoptr(json_t) data = json_pack("{so so so}", "files", edits_encode(edits), "dropped",
                                       summarise_dropped(dropped, attempt->run->recorder->mask), "builds_on",
                                       changes_encode(attempt->layers));
    attempt_record(
        attempt,
        &(struct event){.type = EVENT_CHANGED, .kind = workspace_names[attempt->workspace], .data = data});
}

/* A deletion whose content turns up elsewhere is a rename, and stands or falls with its other half. */
static void pair_renames(const struct attempt *attempt, struct edits edits) {
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (!edit->before.mode)
            g_hash_table_insert(added, edit->after.digest.hex, edit);
    for (struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        const struct edit *other =
            edit->after.mode ? NULL : g_hash_table_lookup(added, edit->before.digest.hex);
        if (!other)
            continue;
        struct refusal refusal = writes_judge(attempt->run->plan, attempt->node, other);
        edit->traits = (edit->traits & ~(unsigned)EDIT_DISCARDS_WORK) | (refusal.clause ? EDIT_REFUSED : 0);
        g_free(refusal.message);
    }
}

static void judge_edits(struct attempt *attempt, const struct audit *audit) {
    struct refusal refusals[MOST_VIOLATIONS];
    int n_refusals = 0;
    const char *stale = NULL;
    pair_renames(attempt, audit->edits);
    for (struct edit *edit = audit->edits.items; edit < audit->edits.items + audit->edits.count; edit++) {

        stale = stale ?: edit->traits & EDIT_STALE ? edit->path : NULL;
        /* A stale file may differ from the tree's through no act of the node's. */
        struct refusal refusal = edit->traits & EDIT_STALE
                                     ? (struct refusal){0}
                                     : writes_judge(attempt->run->plan, attempt->node, edit);
        arena_adopt(attempt->arena, refusal.message, g_free);
        edit->traits |= refusal.clause || edit->traits & EDIT_STALE ? EDIT_REFUSED : 0;
        if (refusal.clause && n_refusals < MOST_VIOLATIONS)
            refusals[n_refusals++] = refusal;
    }
    attempt_record_change(attempt, audit->edits, audit->dropped);
    g_autoptr(json_t) causes = json_pack("[I]", (json_int_t)attempt->state->change->seq);
    for (int i = 0; i < n_refusals && attempt->code != ERROR_ABORTED; i++)
        attempt_violate(attempt, refusals[i].clause, refusals[i].message, causes);
    if (stale)
        attempt_fail(attempt, ERROR_CONFLICT, STALE_MESSAGE, stale);
}

static void after_audit(void *data) {
    struct job *job = data;
    struct attempt *attempt = job->attempt;
    if (job->audit.dropped && !job->error)
        judge_edits(attempt, &job->audit);
    if (job->missing_output && !attempt->code) {
        g_autofree char *message = g_strdup_printf("no file matches the output %s", job->missing_output);
        attempt_record(attempt, &(struct event){.type = EVENT_CHECK_FINISHED,
                                                .name = "outputs",
                                                .kind = check_kind_name(CHECK_FILE),
                                                .status = status_names[STATUS_FAILED],
                                                .clause = "file",
                                                .text = message});
        attempt_fail(attempt, ERROR_VERIFY_FAILED, "%s", message);
    }
    finish_job(job);
}

void stage_audit(struct attempt *attempt) {
    workers_run_unless(!attempt->view &&
                           memo_site_is_brief(&attempt->run->memos, attempt->node->outputs, true),
                       audit_view, after_audit, job_new(attempt));
}
