/* The stage that finds what an attempt changed, holds that to its scope, and looks for its outputs. */
#include "runner/engine/attempt.h"

#include "runner/cache/outputs.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/dropped.h"
#include "runner/tree/patch.h"
#include "spec/text/path.h"
#include "verify/check.h"
#include "verify/writes.h"

#include <string.h>

enum { MAX_VIOLATIONS = 20 };

struct auditing {
    struct attempt *attempt;
    GError *error;
    struct audit audit;
    const char *missing_output;
    struct node *judged; /* the node, with its globs followed through symlinks */
};

static const char *find_missing_output(const struct attempt *attempt) {
    const char *project = attempt->run->plan->project;
    g_auto(Descriptor) tree = files_open_folder(AT_FDCWD, project);
    struct links links = {project, attempt->workspace ? workspace_root(attempt->workspace) : tree, NULL};
    return outputs_find_missing(&links, attempt->node->outputs, attempt->workspace);
}

static void audit_workspace(void *data) {
    struct auditing *job = data;
    struct attempt *attempt = job->attempt;
    const struct project *project = attempt->run->project;
    job->missing_output =
        attempt->code || !attempt->node->outputs.count || (attempt->post.recorded && !attempt->node->prompt)
            ? NULL
            : find_missing_output(attempt);
    if (!attempt->workspace) {
        caching_gather(attempt, (struct edits){0});
        return;
    }
    struct links links = {attempt->run->plan->project, project->tree, NULL};
    job->judged = writes_through_links(&links, attempt->arena, attempt->node);
    links.root = workspace_root(attempt->workspace);
    if (attempt->layers->len) /* a change that has yet to land may bring links */
        job->judged->protect = links_follow(&links, attempt->arena, job->judged->protect, LINKS_ALL);
    job->audit = (struct audit){
        .outputs = job->judged->outputs,
        .keep_ignored = !attempt->node->prompt && !attempt->node->limits_writes,
        .dropped_folder =
            arena_take(attempt->arena, store_attempt_file(attempt->run->folder, "dropped", attempt->node->id,
                                                          attempt->state->index, "files")),
        .arena = attempt->arena};
    g_autofree char *patch = store_attempt_file(attempt->run->folder, "patches", attempt->node->id,
                                                attempt->state->index, "patch");
    if (workspace_audit(attempt->workspace, &job->audit, &job->error) && job->audit.edits.count &&
        patch_write(project, job->audit.edits, PATCH_TO_APPLY, patch, &job->error) &&
        attempt->post.assignment)
        blobs_sync(project->blobs, job->audit.edits, &job->error);
    caching_gather(attempt, job->audit.edits);
    workspace_close(g_steal_pointer(&attempt->workspace));
}

void attempt_record_change(struct attempt *attempt, const struct audit *audit) {
    const struct run *run = attempt->run;
    g_autoptr(json_t) dropped = dropped_summary(audit->dropped);
    g_autoptr(json_t) data =
        json_pack("{so so ss* so}", "files", edits_encode(audit->edits), "dropped",
                  mask_json(run->recorder->mask, dropped) ?: json_incref(dropped), "dropped_in",
                  audit->saved_dropped ? path_within(run->folder->root, audit->dropped_folder) : NULL,
                  "builds_on", changes_encode(attempt->layers));
    attempt_record(attempt,
                   &(struct event){.type = EVENT_CHANGED,
                                   .changed = {.backend = backend_names[attempt->backend], .data = data}});
}

/* A deletion whose content turns up elsewhere is a rename, and stands or falls with its other half. */
static void pair_renames(const struct attempt *attempt, const struct node *judged, struct edits edits) {
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (!edit->before.mode)
            g_hash_table_insert(added, edit->after.digest.hex, edit);
    for (struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        const struct edit *other =
            edit->after.mode ? NULL : g_hash_table_lookup(added, edit->before.digest.hex);
        if (!other)
            continue;
        struct refusal refusal = writes_judge(attempt->run->plan, judged, other);
        edit->traits = (edit->traits & ~(unsigned)EDIT_DISCARDS_WORK) | (refusal.clause ? EDIT_REFUSED : 0);
        g_free(refusal.message);
    }
}

static void judge_edits(struct attempt *attempt, const struct node *judged, const struct audit *audit) {
    struct refusal refusals[MAX_VIOLATIONS];
    int n_refusals = 0;
    const char *stale = NULL;
    pair_renames(attempt, judged, audit->edits);
    for (struct edit *edit = audit->edits.items; edit < audit->edits.items + audit->edits.count; edit++) {
        stale = stale ?: edit->traits & EDIT_STALE ? edit->path : NULL;
        /* A stale file may differ from the tree's through no act of the node's. */
        struct refusal refusal =
            edit->traits & EDIT_STALE ? (struct refusal){0} : writes_judge(attempt->run->plan, judged, edit);
        arena_adopt(attempt->arena, refusal.message, g_free);
        edit->traits |= refusal.clause || edit->traits & EDIT_STALE ? EDIT_REFUSED : 0;
        if (refusal.clause && n_refusals < MAX_VIOLATIONS)
            refusals[n_refusals++] = refusal;
    }
    /* The new file may be among the refused, and then a repair must start with the old one. */
    for (struct edit *edit = audit->edits.items; n_refusals && edit < audit->edits.items + audit->edits.count;
         edit++)
        edit->traits |= edit->traits & EDIT_MOVED ? EDIT_REFUSED : 0;
    attempt_record_change(attempt, audit);
    g_autoptr(json_t) causes = json_pack("[I]", (json_int_t)attempt->state->change->seq);
    for (int i = 0; i < n_refusals && attempt->code != ERROR_ABORTED; i++)
        attempt_violate(attempt, refusals[i].clause, refusals[i].message, causes);
    if (stale)
        attempt_fail(attempt, ERROR_CONFLICT, STALE_MESSAGE, stale);
}

static void after_audit(void *data) {
    struct auditing *job = data;
    struct attempt *attempt = job->attempt;
    if (job->audit.dropped && !job->error)
        judge_edits(attempt, job->judged, &job->audit);
    if (job->missing_output && !attempt->code) {
        g_autofree char *message = g_strdup_printf("no file matches the output %s", job->missing_output);
        attempt_record(attempt, &(struct event){.type = EVENT_CHECK_FINISHED,
                                                .check_finished = {.name = "outputs",
                                                                   .kind = check_kind_name(CHECK_FILE),
                                                                   .status = STATUS_FAILED,
                                                                   .clause = "file",
                                                                   .message = message}});
        attempt_fail(attempt, ERROR_VERIFY_FAILED,
                     "%s" HINT "have the node write it, or correct `outputs`, which start from its `dir`",
                     message);
    }
    attempt_report_workspace_error(attempt, job->error);
    attempt_next(attempt);
}

void stage_audit(struct attempt *attempt) {
    struct auditing *job = ARENA_NEW(attempt->arena, struct auditing, 1);
    job->attempt = attempt;
    workers_run_unless(!attempt->workspace &&
                           cache_context_is_brief(&attempt->run->cache_context, attempt->node->outputs, true),
                       audit_workspace, after_audit, job);
}
