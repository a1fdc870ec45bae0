#include "runner/core/turns.h"

#include "runner/core/replay.h"
#include "verify/conflict.h"

struct turns {
    const struct change_graph *graph;
    const struct output *output;
    GPtrArray *holders, *waiters;
};

struct turns *turns_new(const struct change_graph *graph, const struct output *output) {
    return g_memdup2(&(struct turns){graph, output, g_ptr_array_new(), g_ptr_array_new()},
                     sizeof(struct turns));
}

void turns_free(struct turns *turns) {
    g_ptr_array_unref(turns->holders);
    g_ptr_array_unref(turns->waiters);
    g_free(turns);
}

static const struct node_state *state_of(const struct turns *turns, const struct node *node) {
    return state_node(turns->graph->state, node->id);
}

static gint64 recorded_start(const struct turns *turns, const struct node *node) {
    const struct attempt_state *next = replay_next(turns->graph->recorded, state_of(turns, node));
    return next ? next->start_seq : 0;
}

static int by_recorded_start(const void *left, const void *right, void *turns) {
    gint64 a = recorded_start(turns, *(const struct node *const *)left),
           b = recorded_start(turns, *(const struct node *const *)right);
    return (a > b) - (a < b);
}

bool turns_take(struct turns *turns, const struct node *node) {
    if (g_ptr_array_find(turns->holders, node, NULL))
        return true;
    g_ptr_array_add(turns->waiters, (void *)node);
    if (turns->graph->recorded)
        g_ptr_array_sort_with_data(turns->waiters, by_recorded_start, turns);
    return false;
}

void turns_leave(struct turns *turns, const struct node *node) {
    g_ptr_array_remove(turns->holders, (void *)node);
}

/* A conflict that only a check showed could be with anything. */
static bool could_conflict(const struct turns *turns, const struct node *a, const struct node *b) {
    const struct attempt_state *first = conflict_subject(state_of(turns, a)),
                               *second = conflict_subject(state_of(turns, b));
    return turns->graph->recorded || !first || !second || !first->change || !second->change ||
           !g_str_equal(conflict_of(first)->kind, CHECK_KIND_MERGE) ||
           !g_str_equal(conflict_of(second)->kind, CHECK_KIND_MERGE) ||
           changes_share_a_path(first->change, second->change);
}

static bool may_make_change(const struct job *job, const void *data) {
    const struct turns *turns = data;
    const struct node *node = job->node;
    return turns->graph->recorded || (job_is_attempt(job) && node->prompt && !node->owner &&
                                      node->writes.count && !g_ptr_array_find(turns->holders, node, NULL));
}

const struct node *turns_next(struct turns *turns, bool is_halted) {
    if (!turns->waiters->len || (!is_halted && output_has_job(turns->output, may_make_change, turns)))
        return NULL;
    for (guint i = 0; i < turns->waiters->len; i++) {
        bool is_free = true;
        for (guint j = 0; j < turns->holders->len && is_free && !is_halted; j++)
            is_free = !could_conflict(turns, turns->waiters->pdata[i], turns->holders->pdata[j]);
        if (is_free) {
            g_ptr_array_add(turns->holders, turns->waiters->pdata[i]);
            return g_ptr_array_remove_index(turns->waiters, i);
        }
    }
    return NULL;
}
