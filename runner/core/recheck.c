#include "runner/core/recheck.h"

#include "runner/core/breakage.h"
#include "runner/core/unchecked.h"
#include "verify/fixed_tests.h"
#include <string.h>

struct recheck {
    struct change_graph *graph;
    struct output *output;
    struct recheck_request request;
    GPtrArray *nodes;
    GHashTable *twins; /* a node's checks → the queue of the others that have the same, for which it stands */
    int batch;
    bool alters_tests; /* one of the changes does */
    guint started, running;
    GHashTable *failures; /* node → what its job said */
    gint64 seq_at_start, listed_seq;

    guint heard;             /* how many of the nodes have had their failures looked into */
    struct inquest *inquest; /* into the last of those, or NULL */
    const struct node *culprit;
    char *report;
};

static const struct node_state *state_of(const struct recheck *recheck, const struct node *node) {
    return state_node(recheck->graph->state, node->id);
}

/* Only a node's own run keeps its new tests while it puts back what the others did to the old ones. */
static bool has_tests_at_stake(const struct recheck *recheck, const struct node *node) {
    const struct change *own = state_of(recheck, node)->attempt->change;
    return recheck->alters_tests && own && edits_touch_tests(own->edits);
}

/* All that decides what the node's checks do on a given tree. */
static char *describe_checks(const struct recheck *recheck, const struct node *node) {
    static const char *const keys[] = {"verify",         "env",       "dir",      "setup",
                                       "services",       "network",   "secrets",  "hidden",
                                       "hidden_outside", "workspace", "base_run", "tests"};
    bool stands_alone = !node->prompt || node->reads || recheck->request.tells_nodes_apart ||
                        has_tests_at_stake(recheck, node);
    GString *text = g_string_new(stands_alone ? node->id : "");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        json_put(text, keys[i], json_object_get(state_of(recheck, node)->definition, keys[i]));
    return g_string_free(strstr(text->str, "FLEETRUN_NODE") ? g_string_append(text, node->id) : text, false);
}

/* The first to have passed has seen the fewest changes, so its checks judge the most. */
static void add_node(struct recheck *recheck, const struct node *node) {
    g_autofree char *key = describe_checks(recheck, node);
    GQueue *twins = g_hash_table_lookup(recheck->twins, key);
    if (twins) {
        g_queue_push_tail(twins, (void *)node);
        return;
    }
    g_hash_table_insert(recheck->twins, g_steal_pointer(&key), g_queue_new());
    g_ptr_array_add(recheck->nodes, (void *)node);
}

/* Also after the start, since a command in the tree may pass while the others are being checked. */
static void add_due(struct recheck *recheck) {
    g_autoptr(GPtrArray) due =
        unchecked_nodes(recheck->graph, recheck->request.changes, recheck->request.edited);
    for (guint i = 0; i < due->len; i++)
        if (state_of(recheck, due->pdata[i])->finished_seq > recheck->listed_seq)
            add_node(recheck, due->pdata[i]);
    recheck->listed_seq = recheck->graph->state->seq;
}

struct recheck *recheck_new(struct change_graph *graph, struct output *output,
                            struct recheck_request request) {
    struct recheck recheck = {
        .graph = graph,
        .output = output,
        .request = request,
        .nodes = g_ptr_array_new(),
        .twins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free),
        .seq_at_start = graph->state->seq,
        .listed_seq = -1,
        .failures = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (guint i = 0; i < request.changes->len; i++)
        recheck.alters_tests |= edits_alter_tests(((const struct change *)request.changes->pdata[i])->edits);
    add_due(&recheck);
    recheck.batch = recheck.nodes->len > 1 ? ++*request.serial : 0;
    return g_memdup2(&recheck, sizeof recheck);
}

void recheck_free(struct recheck *recheck) {
    g_clear_pointer(&recheck->inquest, inquest_free);
    g_ptr_array_unref(recheck->nodes);
    g_hash_table_unref(recheck->twins);
    g_hash_table_unref(recheck->failures);
    g_free(recheck->report);
    g_free(recheck);
}

int recheck_size(const struct recheck *recheck) {
    return (int)recheck->nodes->len;
}

/* Returns true if the failure stands. */
static bool end_inquest(struct recheck *recheck, const struct node *node) {
    struct breakage breakage = {node, g_hash_table_lookup(recheck->failures, node),
                                inquest_blame(recheck->inquest), recheck->request.changes};
    g_clear_pointer(&recheck->inquest, inquest_free);
    if (recheck->request.only_reports && breakage.blame.kind != BLAME_NOBODY)
        recheck->report = breakage_describe(breakage);
    if (recheck->report || breakage_settle(recheck->graph, recheck->output, breakage, &recheck->culprit))
        return true;
    /* What excuses one node need not excuse the next. */
    g_autofree char *key = describe_checks(recheck, node);
    GQueue *twins = g_hash_table_lookup(recheck->twins, key);
    if (twins->length)
        g_ptr_array_add(recheck->nodes, g_queue_pop_head(twins));
    return false;
}

/* One node is failed at a time, since the loss of its change may mend the other failures. */
static enum recheck_status look_into_failures(struct recheck *recheck) {
    while (recheck->inquest || recheck->heard < recheck->started) {
        const struct node *node =
            recheck->nodes->pdata[recheck->inquest ? recheck->heard - 1 : recheck->heard++];
        if (!g_hash_table_contains(recheck->failures, node))
            continue;
        recheck->inquest =
            recheck->inquest
                ?: inquest_new(recheck->graph, node, recheck->request.changes, recheck->seq_at_start);
        recheck->running = inquest_probe(recheck->inquest, recheck->output, ++*recheck->request.serial);
        if (recheck->running)
            return RECHECK_RUNNING;
        if (end_inquest(recheck, node))
            return recheck->report ? RECHECK_BROKEN : RECHECK_WITHHELD;
    }
    return RECHECK_PASSED;
}

enum recheck_status recheck_advance(struct recheck *recheck, int at_once, bool is_halted) {
    if (!recheck->running && !recheck->inquest && recheck->started && recheck->started == recheck->nodes->len)
        add_due(recheck);
    for (; !is_halted && !recheck->inquest && recheck->running < (guint)at_once &&
           recheck->started < recheck->nodes->len;
         recheck->running++) {
        const struct node *node = recheck->nodes->pdata[recheck->started++];
        output_start_job(recheck->output, (struct job){.kind = JOB_RECHECK,
                                                       .node = node,
                                                       .attempt = state_of(recheck, node)->attempt,
                                                       .layers = g_ptr_array_ref(recheck->request.changes),
                                                       .batch = recheck->batch});
    }
    if (recheck->running || is_halted)
        return recheck->running ? RECHECK_RUNNING : RECHECK_HALTED;
    enum recheck_status status = look_into_failures(recheck);
    return status == RECHECK_PASSED && recheck->started < recheck->nodes->len
               ? recheck_advance(recheck, at_once, is_halted)
               : status;
}

void recheck_note(struct recheck *recheck, const struct job *job, const struct job_result *result) {
    recheck->running--;
    if (recheck->inquest)
        inquest_note(recheck->inquest, result);
    else if (result->problem.code)
        g_hash_table_insert(recheck->failures, (void *)job->node, problem_message(result->problem));
}

const struct node *recheck_culprit(const struct recheck *recheck) {
    return recheck->culprit;
}

const char *recheck_report(const struct recheck *recheck) {
    return recheck->report;
}
