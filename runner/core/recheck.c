#include "runner/core/recheck.h"

#include "runner/core/inquest.h"
#include "runner/core/revoke.h"
#include "runner/core/unchecked.h"

#define FAILED_TOGETHER "its checks failed on the run's combined changes"
#define BROKE_A_CHECK "it broke a check of another node"

struct recheck {
    struct change_graph *graph;
    struct output *output;
    GPtrArray *changes, *nodes;
    int *serial, batch;
    guint at_once, started, running;
    GHashTable *failures; /* node → what its job said */
    gint64 seq_at_start, listed_seq;

    guint heard;             /* how many of the nodes have had their failures looked into */
    struct inquest *inquest; /* into the last of those, or NULL */
    const struct node *culprit;
};

struct recheck *recheck_new(struct change_graph *graph, struct output *output, GPtrArray *changes, int jobs,
                            int *serial) {
    struct recheck recheck = {.graph = graph,
                              .output = output,
                              .changes = changes,
                              .nodes =
                                  graph->plan->recheck ? unchecked_nodes(graph, changes) : g_ptr_array_new(),
                              .serial = serial,
                              .seq_at_start = graph->state->seq,
                              .listed_seq = graph->state->seq,
                              .at_once = (guint)jobs,
                              .failures = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    recheck.batch = recheck.nodes->len > 1 ? ++*serial : 0;
    return g_memdup2(&recheck, sizeof recheck);
}

void recheck_free(struct recheck *recheck) {
    g_clear_pointer(&recheck->inquest, inquest_free);
    g_ptr_array_unref(recheck->nodes);
    g_hash_table_unref(recheck->failures);
    g_free(recheck);
}

static const struct node_state *state_of(const struct recheck *recheck, const char *id) {
    return state_node(recheck->graph->state, id);
}

static void blame_node(const struct recheck *recheck, const struct node *node, const char *why) {
    const struct node_state *state = state_of(recheck, node->id);
    if (state->finished_seq <= recheck->graph->seq_at_start)
        revoke_pass(recheck->graph, recheck->output, (struct revocation){.node = node->id},
                    "it passed before the run was resumed, but on the project as it is now %s" HINT
                    "resume to redo the node",
                    why);
    else
        revoke_pass(recheck->graph, recheck->output, (struct revocation){.node = node->id},
                    "it passed alone, but together with the run's other changes %s" HINT
                    "apply the others and run it again, or make the nodes that clash need each other",
                    why);
    output_forget(recheck->output, node, state->attempt, FAILED_TOGETHER);
}

/* The check that it broke fails the culprit's attempt, as one of its own would have. */
static void pass_on_evidence(const struct recheck *recheck, const struct node *broken, struct blame blame) {
    const struct check_result *check = blame.check;
    output_record(recheck->output,
                  &(struct event){.type = EVENT_CHECK_FINISHED,
                                  .node = blame.culprit->node,
                                  .attempt = state_of(recheck, blame.culprit->node)->attempt->index,
                                  .check_finished = {.name = check->name,
                                                     .kind = check->kind,
                                                     .status = STATUS_FAILED,
                                                     .clause = check->clause,
                                                     .message = check->message,
                                                     .output = check->output,
                                                     .digest = check->digest,
                                                     .tests = (json_t *)check->tests,
                                                     .files = (json_t *)check->files,
                                                     .owner = broken->id,
                                                     .code = ERROR_VERIFY_FAILED}});
}

static void blame_culprit(struct recheck *recheck, const struct node *broken, struct blame blame,
                          const char *why) {
    const struct node *culprit = plan_find(recheck->graph->plan, blame.culprit->node);
    bool has_landed = blame.culprit->status == CHANGE_LANDED,
         is_need = change_graph_follows(recheck->graph->plan, blame.culprit, broken);
    if (blame.check)
        pass_on_evidence(recheck, broken, blame);
    revoke_pass(recheck->graph, recheck->output,
                (struct revocation){.node = culprit->id, .is_own_fault = is_need},
                "it %s '%s', which passes without it: %s" HINT
                "%s. Only if it is meant to break that check, give the check `lasting: false`",
                has_landed ? "has broken" : "would break", broken->id, why,
                has_landed ? "its change is in your files, and its patch can be reversed"
                           : "with `repair`, an agent is sent back with this evidence");
    output_forget(recheck->output, culprit, state_of(recheck, culprit->id)->attempt, BROKE_A_CHECK);
    recheck->culprit = blame.check && !has_landed ? culprit : NULL;
}

/* Returns true if it has failed a node. */
static bool end_inquest(struct recheck *recheck, const struct node *node) {
    struct blame blame = inquest_blame(recheck->inquest);
    g_clear_pointer(&recheck->inquest, inquest_free);
    g_autofree char *why =
        blame.check && blame.check->number
            ? g_strdup_printf("the check `%s` failed: %s", blame.check->name, blame.check->message)
            : g_strdup(g_hash_table_lookup(recheck->failures, node));
    /* The author of a landed change may have failed for it already, or have been redone since. */
    const struct node_state *author =
        blame.kind == BLAME_CULPRIT ? state_of(recheck, blame.culprit->node) : NULL;
    if (author && author->status == STATUS_FAILED && !author->allow_failure)
        return false;
    if (author && state_accepted_change(author) == blame.culprit)
        blame_culprit(recheck, node, blame, why);
    else if (blame.kind != BLAME_NOBODY)
        blame_node(recheck, node, why);
    return blame.kind != BLAME_NOBODY;
}

/* One node is failed at a time, since the loss of its change may mend the other failures. */
static enum recheck_status look_into_failures(struct recheck *recheck) {
    while (recheck->inquest || recheck->heard < recheck->nodes->len) {
        const struct node *node =
            recheck->nodes->pdata[recheck->inquest ? recheck->heard - 1 : recheck->heard++];
        if (!g_hash_table_contains(recheck->failures, node))
            continue;
        recheck->inquest =
            recheck->inquest ?: inquest_new(recheck->graph, node, recheck->changes, recheck->seq_at_start);
        recheck->running = inquest_probe(recheck->inquest, recheck->output, ++*recheck->serial);
        if (recheck->running)
            return RECHECK_RUNNING;
        if (end_inquest(recheck, node))
            return RECHECK_WITHHELD;
    }
    return RECHECK_PASSED;
}

/* A command in the tree may pass while the others are being checked. */
static void add_latecomers(struct recheck *recheck) {
    g_autoptr(GPtrArray) due =
        recheck->nodes->len ? unchecked_nodes(recheck->graph, recheck->changes) : g_ptr_array_new();
    for (guint i = 0; i < due->len; i++)
        if (state_of(recheck, ((const struct node *)due->pdata[i])->id)->finished_seq > recheck->listed_seq)
            g_ptr_array_add(recheck->nodes, due->pdata[i]);
    recheck->listed_seq = recheck->graph->state->seq;
}

enum recheck_status recheck_advance(struct recheck *recheck, bool is_halted) {
    if (!recheck->running && !recheck->inquest && recheck->started == recheck->nodes->len)
        add_latecomers(recheck);
    for (; !is_halted && recheck->running < recheck->at_once && recheck->started < recheck->nodes->len;
         recheck->running++) {
        const struct node *node = recheck->nodes->pdata[recheck->started++];
        output_start_job(recheck->output, (struct job){.kind = JOB_RECHECK,
                                                       .node = node,
                                                       .attempt = state_of(recheck, node->id)->attempt,
                                                       .layers = g_ptr_array_ref(recheck->changes),
                                                       .batch = recheck->batch});
    }
    if (recheck->running || is_halted)
        return recheck->running ? RECHECK_RUNNING : RECHECK_HALTED;
    return look_into_failures(recheck);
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
