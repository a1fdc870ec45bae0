#include "runner/core/recheck.h"

#include "runner/core/bisect.h"
#include "runner/core/excuse.h"
#include "runner/core/revoke.h"

#define FAILED_TOGETHER "its checks failed on the run's combined changes"

struct recheck {
    struct change_graph *graph;
    struct output *output;
    GPtrArray *changes, *nodes;
    int *serial, batch;
    guint at_once, started, running;
    GHashTable *failures; /* node → what its check said */
    GHashTable *evidence; /* node → the result of that check */
    gint64 seq_at_start;

    guint heard;           /* how many of the nodes have had their failures looked into */
    struct excuse *excuse; /* of the last of those, or NULL */

    const struct node *victim; /* that changed nothing, while the change that breaks it is looked for */
    struct bisect *bisect;
};

/* What a node's failure on the combined tree costs, gravest first. Only the gravest kind is acted on, since
 * dropping those changes may mend the others. */
enum stake { OWN_CHANGE, NEWCOMERS, NO_CHANGE, STAKES };

struct recheck *recheck_new(struct change_graph *graph, struct output *output, GPtrArray *changes,
                            bool is_last, int jobs, int *serial) {
    struct recheck recheck = {
        .graph = graph,
        .output = output,
        .changes = changes,
        .nodes = graph->plan->recheck ? change_graph_unchecked(graph, changes, is_last) : g_ptr_array_new(),
        .serial = serial,
        .evidence = g_hash_table_new(NULL, NULL),
        .seq_at_start = graph->state->seq,
        .at_once = is_last ? (guint)jobs : 1, /* before a command, only its slot is ours */
        .failures = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    recheck.batch = recheck.nodes->len > 1 ? ++*serial : 0;
    return g_memdup2(&recheck, sizeof recheck);
}

void recheck_free(struct recheck *recheck) {
    g_clear_pointer(&recheck->bisect, bisect_free);
    g_clear_pointer(&recheck->excuse, excuse_free);
    g_ptr_array_unref(recheck->nodes);
    g_hash_table_unref(recheck->failures);
    g_hash_table_unref(recheck->evidence);
    g_free(recheck);
}

static const struct node_state *state_of(const struct recheck *recheck, const char *id) {
    return state_node(recheck->graph->state, id);
}

static enum stake stake_of(const struct attempt_state *attempt) {
    if (!attempt->change->edits.count)
        return NO_CHANGE;
    return attempt->change->status == CHANGE_LANDED ? NEWCOMERS : OWN_CHANGE;
}

/* Gives the change's author the check that it broke, so that reports quote that as its evidence. */
static void pass_on_evidence(const struct recheck *recheck, const struct node *broken,
                             const struct change *culprit) {
    const struct check_result *check = g_hash_table_lookup(recheck->evidence, broken);
    if (!check)
        return;
    g_autofree char *name = g_strdup_printf("%s, of %s", check->name, broken->id);
    output_record(recheck->output,
                  &(struct event){.type = EVENT_CHECK_FINISHED,
                                  .node = culprit->node,
                                  .attempt = state_of(recheck, culprit->node)->attempt->index,
                                  .check_finished = {.name = name,
                                                     .kind = check->kind,
                                                     .occasion = OCCASION_RECHECK,
                                                     .status = STATUS_FAILED,
                                                     .clause = check->clause,
                                                     .message = check->message,
                                                     .output = check->output}});
}

static void blame_newcomers(const struct recheck *recheck, const struct node *node, const char *why) {
    for (guint i = 0; i < recheck->changes->len; i++) {
        const struct change *change = recheck->changes->pdata[i];
        if (!state_change_waits(recheck->graph->state, change))
            continue;
        pass_on_evidence(recheck, node, change);
        revoke_pass(recheck->graph, recheck->output, change->node, NULL,
                    "it would break '%s', which has landed: %s" HINT
                    "make it need that node, and give it that check",
                    node->id, why);
    }
}

static void blame(struct recheck *recheck, const struct node *node, enum stake stake) {
    const struct node_state *state = state_of(recheck, node->id);
    const char *why = g_hash_table_lookup(recheck->failures, node);
    if (stake == NEWCOMERS)
        blame_newcomers(recheck, node, why);
    else if (stake == OWN_CHANGE && state->finished_seq <= recheck->graph->seq_at_start)
        revoke_pass(recheck->graph, recheck->output, node->id, NULL,
                    "it passed before the run was resumed, but on the project as it is now %s" HINT
                    "resume to redo the node",
                    why);
    else
        revoke_pass(recheck->graph, recheck->output, node->id, NULL,
                    "it passed alone, but together with the run's other changes %s" HINT
                    "apply the others and run it again, or make the nodes that clash need each other",
                    why);
    if (stake != NEWCOMERS)
        output_forget(recheck->output, node, state->attempt, FAILED_TOGETHER);
    g_hash_table_remove(recheck->failures, node);
}

/* Returns true if it has withheld a change. What follows a node is meant to change its world, so the node's
 * checks are not held against that. */
static bool end_search(struct recheck *recheck) {
    const struct node *victim = recheck->victim;
    const struct change *culprit = bisect_finding(recheck->bisect).culprit;
    g_clear_pointer(&recheck->bisect, bisect_free);
    if (!culprit || change_graph_follows(recheck->graph->plan, culprit, victim)) {
        blame(recheck, victim, NO_CHANGE);
        return false;
    }
    pass_on_evidence(recheck, victim, culprit);
    revoke_pass(recheck->graph, recheck->output, culprit->node, NULL,
                "it would break '%s', which passes without it: %s" HINT "give it that node's check too",
                victim->id, (const char *)g_hash_table_lookup(recheck->failures, victim));
    return true;
}

static bool probe(struct recheck *recheck) {
    recheck->running = bisect_probe(recheck->bisect, recheck->output, ++*recheck->serial);
    return recheck->running;
}

/* A node that made no edit has no change to drop, so the one that breaks it is looked for. */
static bool start_search(struct recheck *recheck, const struct node *node) {
    const struct check_result *check = g_hash_table_lookup(recheck->evidence, node);
    if (!check || !check->number || !recheck->changes->len)
        return false;
    recheck->victim = node;
    recheck->bisect = bisect_new(node, state_of(recheck, node->id)->attempt, (int)check->number - 1,
                                 recheck->changes, NULL);
    return probe(recheck);
}

static enum recheck_status judge(struct recheck *recheck) {
    for (enum stake stake = OWN_CHANGE; stake < STAKES; stake++) {
        bool blamed = false;
        for (guint i = 0; i < recheck->nodes->len; i++) {
            const struct node *node = recheck->nodes->pdata[i];
            if (!g_hash_table_contains(recheck->failures, node) ||
                stake_of(state_of(recheck, node->id)->attempt) != stake)
                continue;
            if (stake == NO_CHANGE && start_search(recheck, node))
                return RECHECK_RUNNING;
            blame(recheck, node, stake);
            blamed = true;
        }
        if (blamed && stake != NO_CHANGE)
            return RECHECK_WITHHELD;
    }
    return RECHECK_PASSED;
}

static void end_hearing(struct recheck *recheck, void *node) {
    const struct check_result *check = excuse_remainder(recheck->excuse);
    g_hash_table_insert(recheck->evidence, node, (void *)check);
    if (excuse_holds(recheck->excuse))
        g_hash_table_remove(recheck->failures, node);
    else if (check && check->number && !g_str_equal(check->clause, CLAUSE_BROKEN))
        g_hash_table_insert(recheck->failures, node,
                            g_strdup_printf("the check `%s` failed: %s", check->name, check->message));
    g_clear_pointer(&recheck->excuse, excuse_free);
}

/* Drops the failures that a node's own dependents account for. True while a probe for that is under way. */
static bool hear_excuses(struct recheck *recheck) {
    while (recheck->excuse || recheck->heard < recheck->nodes->len) {
        if (!recheck->excuse) {
            const struct node *node = recheck->nodes->pdata[recheck->heard++];
            if (!g_hash_table_contains(recheck->failures, node))
                continue;
            recheck->excuse = excuse_new(recheck->graph, node, recheck->changes, recheck->seq_at_start);
        }
        recheck->running = excuse_probe(recheck->excuse, recheck->output, ++*recheck->serial);
        if (recheck->running)
            return true;
        end_hearing(recheck, recheck->nodes->pdata[recheck->heard - 1]);
    }
    return false;
}

enum recheck_status recheck_advance(struct recheck *recheck, bool is_halted) {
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
    if (hear_excuses(recheck) || (recheck->bisect && probe(recheck)))
        return RECHECK_RUNNING;
    return recheck->bisect && end_search(recheck) ? RECHECK_WITHHELD : judge(recheck);
}

void recheck_note(struct recheck *recheck, const struct job *job, const struct job_result *result) {
    recheck->running--;
    if (recheck->excuse)
        excuse_note(recheck->excuse, result);
    else if (job->kind == JOB_PROBE)
        bisect_note(recheck->bisect, result);
    else if (result->problem.code)
        g_hash_table_insert(recheck->failures, (void *)job->node, problem_message(result->problem));
}
