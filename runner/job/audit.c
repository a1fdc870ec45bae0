#include "runner/job/audit.h"

#include "runner/cache/outputs.h"
#include "runner/job/layers.h"
#include "runner/process/workers.h"
#include "runner/sandbox/refs.h"
#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "runner/tree/dropped.h"
#include "runner/tree/merge.h"
#include "runner/tree/patch.h"
#include "runner/tree/resolution.h"
#include "runner/tree/worktree.h"
#include "spec/text/path.h"
#include "verify/check.h"
#include "verify/conflict.h"
#include "verify/repair.h"
#include "verify/writes.h"

#include <string.h>

#define STRANDED "left-in-git.patch"

enum { MAX_VIOLATIONS = 20 };

/* All that the worker sees. */
struct search {
    const struct node *node;
    const char *root;
    const struct project *project;
    struct workspace *workspace; /* or NULL */
    struct cache_job *cache;     /* or NULL */
    const char *patch;
    bool failed, needs_outputs, has_layers, is_paid_for, is_for_branch;
    struct conflict_sides sides; /* zeros unless it is to resolve a conflict */

    struct audit audit;
    struct node *judged; /* the node, with its globs followed through symlinks */
    const char *missing_output, *notice;
    struct resolution resolution;
    GError *error;
    GError *late_error; /* once the change was known, which is then recorded all the same */
};

struct auditing {
    struct search search; /* first, so that it leads here */
    struct execution *execution;
    enum backend_kind backend;
};

/* An overlay shows what the user saves meanwhile, so the agent's version of such a file may have that in it.
 */
static void take_out_saves(struct search *job) {
    struct edits *edits = &job->audit.edits;
    size_t count = 0;
    for (struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        struct version saved = {0};
        g_autoptr(GBytes) content = NULL;
        if (edit->traits & EDIT_OUTDATED &&
            worktree_read(job->project->tree, edit->path, &saved, &content, NULL) && content &&
            blob_store(job->project, &saved.digest, content, NULL)) {
            struct version own =
                merge_versions(job->project, edit->path, (struct versions){saved, edit->before, edit->after});
            edit->after = own.mode ? own : edit->after;
        }
        if (!version_equal(&edit->before, &edit->after))
            edits->items[count++] = *edit;
    }
    edits->count = count;
}

/* Returns what to tell the user, or NULL. */
static char *keep_stranded(struct search *job) {
    g_autoptr(GBytes) log = refs_show_stranded(job->workspace);
    if (!log || !dropped_save_one(job->project, job->audit.dropped_folder, STRANDED, S_IFREG | 0644, log,
                                  &job->late_error))
        return NULL;
    return g_strdup_printf(
        "it left work in a stash or on another branch, which is no part of its change; see %s/" STRANDED,
        path_within(job->root, job->audit.dropped_folder) ?: job->audit.dropped_folder);
}

static char *describe_private_refs(const struct search *job) {
    g_autofree char *name = job->node->isolated ? NULL : refs_find_private(job->workspace);
    return name ? g_strdup_printf("it ran in a workspace, so %s, which it made, is not in your repository",
                                  name)
                : NULL;
}

static void find_change(struct search *job) {
    struct links links = {job->root, job->project->tree, NULL};
    job->judged = writes_through_links(&links, job->audit.arena, job->node);
    links.root = workspace_root(job->workspace);
    if (job->has_layers) /* a change that has yet to land may bring links */
        job->judged->protect = links_follow(&links, job->audit.arena, job->judged->protect, LINKS_ALL);
    job->audit.outputs = job->judged->outputs;
    job->audit.writes = job->judged->writes;
    if (!workspace_audit(job->workspace, &job->audit, &job->error))
        return;
    job->notice =
        arena_take(job->audit.arena, job->node->prompt ? keep_stranded(job) : describe_private_refs(job));
    if (job->is_for_branch)
        take_out_saves(job);
    if (job->sides.carried)
        job->resolution = resolution_judge(job->project, job->sides, job->audit.edits);
    if (job->audit.edits.count && patch_write(job->project, job->audit.edits, job->patch, &job->late_error) &&
        job->is_paid_for)
        blobs_sync(job->project->blobs, job->audit.edits, &job->late_error);
}

static void search(void *data) {
    struct search *job = data;
    int root = job->workspace ? workspace_root(job->workspace) : -1;
    g_auto(Descriptor) tree = job->needs_outputs && root < 0 ? files_open_folder(AT_FDCWD, job->root) : -1;
    if (job->needs_outputs)
        job->missing_output = outputs_find_missing(&(struct links){job->root, MAX(root, tree), NULL},
                                                   job->node->outputs, job->workspace);
    if (job->workspace)
        find_change(job);
    if (job->cache)
        cache_job_gather(job->cache, root, job->audit.edits, job->failed);
}

static void record_change(struct execution *execution, const struct audit *audit, enum backend_kind backend) {
    const struct job_host *host = execution->host;
    g_autoptr(json_t) dropped = dropped_summary(audit->dropped);
    g_autoptr(json_t) data =
        json_pack("{so so ss* so}", "files", edits_encode(audit->edits), "dropped",
                  mask_json(host->recorder->mask, dropped) ?: json_incref(dropped), "dropped_in",
                  audit->saved_dropped ? path_within(host->folder->root, audit->dropped_folder) : NULL,
                  "builds_on", changes_encode(execution->job->layers));
    execution_record(
        execution,
        &(struct event){.type = EVENT_CHANGED, .changed = {.backend = backend_names[backend], .data = data}});
}

void audit_record_no_change(struct execution *execution, enum backend_kind backend) {
    record_change(execution, &(struct audit){0}, backend);
}

/* A deletion whose content turns up elsewhere is a rename, and stands or falls with its other half. */
static void pair_renames(const struct execution *execution, const struct node *judged, struct edits edits) {
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (!edit->before.mode)
            g_hash_table_insert(added, edit->after.digest.hex, edit);
    for (struct edit *edit = edits.items; edit < edits.items + edits.count; edit++) {
        const struct edit *other =
            edit->after.mode ? NULL : g_hash_table_lookup(added, edit->before.digest.hex);
        if (!other)
            continue;
        struct refusal refusal = writes_judge(execution->host->plan, judged, other);
        edit->traits = (edit->traits & ~(unsigned)EDIT_DISCARDS_WORK) | (refusal.clause ? EDIT_REFUSED : 0);
        g_free(refusal.message);
    }
}

static void judge_edits(struct execution *execution, const struct node *judged, const struct audit *audit,
                        enum backend_kind backend) {
    struct refusal refusals[MAX_VIOLATIONS];
    int n_refusals = 0;
    const char *stale = NULL;
    pair_renames(execution, judged, audit->edits);
    for (struct edit *edit = audit->edits.items; edit < audit->edits.items + audit->edits.count; edit++) {
        stale = stale ?: edit->traits & EDIT_STALE ? edit->path : NULL;
        /* A stale file may differ from the tree's through no act of the node's. */
        struct refusal refusal = edit->traits & EDIT_STALE
                                     ? (struct refusal){0}
                                     : writes_judge(execution->host->plan, judged, edit);
        arena_adopt(execution->arena, refusal.message, g_free);
        edit->traits |= refusal.clause || edit->traits & EDIT_STALE ? EDIT_REFUSED : 0;
        if (refusal.clause && n_refusals < MAX_VIOLATIONS)
            refusals[n_refusals++] = refusal;
    }
    /* The new file may be among the refused, and then a repair must start with the old one. */
    for (struct edit *edit = audit->edits.items; n_refusals && edit < audit->edits.items + audit->edits.count;
         edit++)
        edit->traits |= edit->traits & EDIT_MOVED ? EDIT_REFUSED : 0;
    record_change(execution, audit, backend);
    g_autoptr(json_t) causes = json_pack("[I]", (json_int_t)execution->job->attempt->change->seq);
    for (int i = 0; i < n_refusals && execution->result.problem.code != ERROR_ABORTED; i++)
        execution_violate(execution, refusals[i].clause, refusals[i].message, causes);
    /* Another attempt would start from the weakened file, and pass. */
    g_autofree char *weakened = audit->weakened ? g_utf8_make_valid(audit->weakened, -1) : NULL;
    if (weakened)
        execution_fail(execution, ERROR_CONFLICT,
                       "%s lost a permission in the project itself while this node ran" HINT
                       "check the file's mode, then resume",
                       weakened);
    else if (stale)
        execution_conflict(execution, (struct conflict){execution->job->attempt->change, stale, NULL});
}

/* The attempt whose conflict this one is to resolve, or NULL. */
static const struct attempt_state *find_conflicted(const struct execution *execution) {
    const struct attempt_state *attempt = execution->job->attempt,
                               *earlier = attempt->kind == ATTEMPT_MERGE ? repair_subject(attempt) : NULL;
    return earlier && earlier->change && conflict_of(earlier) && !attempt->unfinished && execution->workspace
               ? earlier
               : NULL;
}

static struct conflict_sides find_sides(const struct execution *execution) {
    const struct attempt_state *conflicted = find_conflicted(execution);
    if (!conflicted)
        return (struct conflict_sides){0};
    const struct change *other =
        state_change(execution->host->recorder->state, conflict_of(conflicted)->against);
    return (struct conflict_sides){conflicted->change->edits, other ? other->edits : (struct edits){0},
                                   &execution->layers->last};
}

static void tell_of_rewriting(struct execution *execution, const char *path, const char *side) {
    g_autofree char *text = g_strdup_printf("its resolution of %s has nothing left of %s", path, side);
    execution_record(execution, &(struct event){.type = EVENT_NOTICE, .notice.text = text});
}

/* Its checks may well pass without the edits of one side. */
static void require_resolution(struct execution *execution, struct resolution resolution) {
    const struct attempt_state *conflicted = find_conflicted(execution);
    if (!conflicted)
        return;
    g_autofree char *why = problem_message(conflicted->problem),
                    *path = g_utf8_make_valid(resolution.path ?: "", -1);
    if (!resolution.is_needless &&
        edits_equal(execution->job->attempt->change->edits, execution->layers->last.edits))
        execution_fail(execution, ERROR_CONFLICT,
                       "%s, and its agent did nothing to resolve that" UNRESOLVED_HINT, why);
    else if (resolution.flaw == RESOLUTION_OMITS_OWN)
        execution_fail(execution, ERROR_CONFLICT,
                       "%s, and its agent did not make its edit of %s again" UNRESOLVED_HINT, why, path);
    else if (resolution.flaw == RESOLUTION_ERASES_OTHER)
        execution_fail(execution, ERROR_CONFLICT,
                       "%s, and its agent erased the other edit of %s" UNRESOLVED_HINT, why, path);
    else if (resolution.flaw == RESOLUTION_LEAVES_MARKERS)
        execution_fail(execution, ERROR_CONFLICT,
                       "%s, and its agent left conflict markers in %s" UNRESOLVED_HINT, why, path);
    else if (resolution.flaw)
        tell_of_rewriting(execution, path,
                          resolution.flaw == RESOLUTION_REWRITES_OWN ? "its own earlier edit"
                                                                     : "the other edit");
}

/* To throw its work away resolves any conflict. */
static void require_work(struct execution *execution) {
    const struct attempt_state *attempt = execution->job->attempt, *earlier = repair_subject(attempt);
    while (earlier && !conflict_of(earlier))
        earlier = repair_subject(earlier);
    if (earlier && earlier->change && change_touches_sources(earlier->change) &&
        !change_touches_sources(attempt->change) && !execution->result.problem.code)
        execution_fail(execution, ERROR_CONFLICT,
                       "its change conflicted, and its agent took all of it back" UNRESOLVED_HINT);
}

static void after_audit(void *data) {
    const struct auditing *auditing = data;
    const struct search *job = &auditing->search;
    struct execution *execution = auditing->execution;
    if (job->audit.dropped && !job->error) {
        judge_edits(execution, job->judged, &job->audit, auditing->backend);
        require_resolution(execution, job->resolution);
        require_work(execution);
        g_autoptr(json_t) carried = edits_encode(execution->layers->last.edits);
        execution->carried = edits_decode(execution->arena, carried); /* a copy that outlasts the workspace */
    }
    if (job->notice)
        execution_record(execution, &(struct event){.type = EVENT_NOTICE, .notice.text = job->notice});
    if (job->missing_output && !execution->result.problem.code) {
        g_autofree char *message = g_strdup_printf("no file matches the output %s", job->missing_output);
        execution_record(execution, &(struct event){.type = EVENT_CHECK_FINISHED,
                                                    .check_finished = {.name = "outputs",
                                                                       .kind = check_kind_name(CHECK_FILE),
                                                                       .status = STATUS_FAILED,
                                                                       .clause = "file",
                                                                       .message = message}});
        execution_fail(execution, ERROR_VERIFY_FAILED,
                       "%s" HINT "have the node write it, or correct `outputs`, which start from its `dir`",
                       message);
    }
    execution_workspace_error(execution, job->error);
    if (job->late_error)
        execution->host->listener.on_halt(execution->host->listener.data, NULL, job->late_error);
    execution_continue(execution);
}

void audit_work(struct execution *execution, struct cache_job *cache, enum backend_kind backend) {
    const struct job *job = execution->job;
    const struct node *node = job->node;
    bool failed = execution->result.problem.code;
    struct auditing *auditing = ARENA_NEW(execution->arena, struct auditing, 1);
    *auditing = (struct auditing){
        {.node = node,
         .root = execution->host->plan->project,
         .project = execution->host->project,
         .workspace = execution->workspace,
         .cache = cache,
         .patch = execution->workspace ? execution_file(execution, "patches", "patch") : NULL,
         .failed = failed,
         .needs_outputs = !failed && node->outputs.count && !(job->recorded && !node->prompt),
         .has_layers = job->layers->len,
         .is_paid_for = job->assignment,
         .is_for_branch = execution->host->plan->land == LAND_BRANCHES,
         .sides = find_sides(execution),
         .audit = {.keep_ignored = !node->prompt && !node->limits_writes,
                   .dropped_folder =
                       execution->workspace ? execution_file(execution, "dropped", "files") : NULL,
                   .arena = execution->arena}},
        execution,
        backend};
    workers_run_unless(!execution->workspace && cache && cache_job_is_brief(cache), search, after_audit,
                       auditing);
}
