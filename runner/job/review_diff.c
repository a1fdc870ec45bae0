#include "runner/job/review_diff.h"

#include "runner/core/change_graph.h"
#include "runner/job/layers.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/patch.h"
#include "spec/text/text.h"

enum { DIFF_LIMIT = 400 << 10 };

/* All that the worker sees. */
struct diffing {
    const struct project *project;
    struct arena *arena;
    struct edits since;
    struct review_context *context;
    GError *error;
};

struct gathering {
    struct diffing diffing; /* first, so that it leads here */
    struct execution *execution;
    void (*then)(void *data);
    void *data;
};

static const char *diff_of(struct diffing *job, struct edits edits) {
    g_autoptr(GBytes) patch = job->error ? NULL : patch_make(job->project, edits, PATCH_TO_READ, &job->error);
    struct subject text = files_subject(patch);
    job->context->cut |= text.size > DIFF_LIMIT;
    return arena_take(job->arena, text_excerpt(text.bytes, text.size, DIFF_LIMIT, 0));
}

static void write_diffs(void *data) {
    struct diffing *job = data;
    job->context->diff = diff_of(job, job->context->edits);
    job->context->since = job->context->earlier ? diff_of(job, job->since) : NULL;
}

static void after_diffs(void *data) {
    struct gathering *gathering = data;
    execution_fault(gathering->execution, gathering->diffing.error);
    gathering->then(gathering->data);
}

static GPtrArray *changes_under_review(const struct plan *plan, const struct run_state *state,
                                       const struct node *reviewer) {
    if (reviewer->kind != NODE_REVIEW)
        return change_graph_inherited(plan, state, reviewer);
    GPtrArray *own = g_ptr_array_new();
    g_ptr_array_add(own, state_node(state, reviewer->owner->id)->attempt->change);
    return own;
}

struct edits review_diff_visible(const struct execution *execution, struct edits edits) {
    struct edits visible = {ARENA_NEW(execution->arena, struct edit, edits.count), 0};
    for (size_t i = 0; i < edits.count; i++)
        if (!globs_match(execution->node->hidden, edits.items[i].path))
            visible.items[visible.count++] = edits.items[i];
    return visible;
}

static struct edits combine_visible(struct execution *execution, const GPtrArray *changes) {
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    for (guint i = 0; i < changes->len; i++)
        g_ptr_array_add(seen, (void *)layers_as_seen(execution, changes->pdata[i]));
    return review_diff_visible(execution, edits_combine(execution->arena, seen));
}

void review_diff_gather(struct execution *execution, struct review_context *context, void (*then)(void *data),
                        void *data) {
    const struct run_state *state = execution->host->recorder->state;
    struct arena *arena = execution->arena;
    const struct attempt_state *attempt = execution->job->attempt, *earlier = attempt->previous;
    while (earlier && earlier->round == attempt->round)
        earlier = earlier->previous;
    g_autoptr(GPtrArray) changes = changes_under_review(execution->host->plan, state, execution->node);
    /* From what it saw then, back to the start, and on to now. */
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (size_t i = earlier ? json_array_size(earlier->reviewed) : 0; i-- > 0;)
        g_ptr_array_add(path, change_reverse(arena, state_change(state, json_integer_value(json_array_get(
                                                                            earlier->reviewed, i)))));
    g_ptr_array_extend(path, changes, NULL, NULL);
    g_autoptr(json_t) seqs = changes_encode(changes);
    execution_record(execution, &(struct event){.type = EVENT_BRIEFED, .briefed.changes = seqs});
    *context = (struct review_context){.edits = combine_visible(execution, changes), .earlier = earlier};
    struct gathering gathering = {
        {execution->host->project, arena, combine_visible(execution, path), context, NULL},
        execution,
        then,
        data};
    workers_run(write_diffs, after_diffs, arena_copy(arena, &gathering, sizeof gathering));
}
