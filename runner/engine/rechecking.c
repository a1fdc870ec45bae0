/* Checks a landing's changes as a whole, and withholds those that break a check. */
#include "runner/engine/attempt.h"

#include "attribution/bisection.h"
#include "runner/engine/ledger.h"
#include "runner/process/workers.h"

struct rechecking {
    struct run *run;
    GPtrArray *changes;
    bool is_last;
    rechecking_done *done;
    void *data;

    GPtrArray *unchecked;
    struct workspace *frozen; /* the changes, written once for all of those */
    guint started, finished;
    GHashTable *failures; /* node → what its check said */

    struct bisection search; /* for the change that breaks a node with none of its own */
    struct probe probe;
};

/* What a node's failure on the combined tree costs, gravest first. Only the gravest kind is acted on, since
 * dropping those changes may mend the others. */
enum stake { OWN_CHANGE, NEWCOMERS, NO_CHANGE, STAKES };

static enum stake stake_of(const struct attempt_state *attempt) {
    if (attempt->passed_at_baseline)
        return NO_CHANGE;
    return attempt->change->status == CHANGE_LANDED ? NEWCOMERS : OWN_CHANGE;
}

static bool passed_before_resume(const struct run *run, const struct node *node) {
    return run_node_state(run, node)->finished_seq <= run->seq_at_start;
}

static const struct check_result *last_failed_recheck(const struct run *run, const struct node *node) {
    const struct check_result *check = run_node_state(run, node)->attempt->rechecks;
    while (check && check->next)
        check = check->next;
    return check;
}

/* Gives the change's author the check that it broke, so that reports quote that as its evidence. */
static void pass_on_evidence(struct run *run, const struct node *broken, const struct change *culprit) {
    const struct check_result *check = last_failed_recheck(run, broken);
    if (!check)
        return;
    g_autofree char *name = g_strdup_printf("%s, of %s", check->name, broken->id);
    record(run->recorder, &(struct event){.type = EVENT_CHECK_FINISHED,
                                          .node = culprit->node,
                                          .attempt = state_node(run->state, culprit->node)->attempt->index,
                                          .check_finished = {.name = name,
                                                             .kind = check->kind,
                                                             .occasion = OCCASION_RECHECK,
                                                             .status = STATUS_FAILED,
                                                             .clause = check->clause,
                                                             .message = check->message,
                                                             .output = check->output}});
}

static void blame(struct rechecking *round, const struct node *node, enum stake stake, const char *why) {
    struct run *run = round->run;
    if (stake != NEWCOMERS)
        caching_retract(run, node);
    if (stake == OWN_CHANGE && passed_before_resume(run, node)) {
        task_revoke(run, node->id, NULL,
                    "it passed before the run was resumed, but on the project as it is now %s" HINT
                    "resume to redo the node",
                    why);
        return;
    }
    if (stake != NEWCOMERS) {
        task_revoke(run, node->id, NULL,
                    "it passed alone, but together with the run's other changes %s" HINT
                    "apply the others and run it again, or make the nodes that clash need each other",
                    why);
        return;
    }
    for (guint i = 0; i < round->changes->len; i++) {
        const struct change *change = round->changes->pdata[i];
        if (!ledger_is_waiting(run, change))
            continue;
        pass_on_evidence(run, node, change);
        task_revoke(run, change->node, NULL,
                    "it would break '%s', which has landed: %s" HINT
                    "make it need that node, and give it that check",
                    node->id, why);
    }
}

static void finish(struct rechecking *round, bool withheld) {
    struct rechecking over = *round;
    g_free(round);
    g_ptr_array_unref(over.unchecked);
    g_hash_table_unref(over.failures);
    over.done(over.data, withheld);
}

static void judge_rechecks(void *data);
static void start_probe(struct rechecking *round, const struct node *node);

/* What follows a node is meant to change its world, so the node's checks are not held against that. */
static bool follows(const struct run *run, const struct change *change, const struct node *node) {
    g_autofree bool *ancestors = plan_ancestors(run->plan, plan_find(run->plan, change->node));
    return ancestors[run_index(run, node)];
}

static const struct change *find_culprit(const struct rechecking *round, const struct node *node) {
    if (round->search.culprit < 0)
        return NULL;
    const struct change *change = round->changes->pdata[round->search.culprit];
    return follows(round->run, change, node) ? NULL : change;
}

static void after_probe(void *data, const struct node *node, struct problem problem) {
    struct rechecking *round = data;
    g_ptr_array_unref(round->probe.present);
    g_ptr_array_unref(round->probe.absent);
    if (round->run->halt_reason) {
        judge_rechecks(round);
        return;
    }
    bisection_note(&round->search, !problem.code);
    if (!round->search.is_over) {
        start_probe(round, node);
        return;
    }
    const struct change *culprit = find_culprit(round, node);
    const char *why = g_hash_table_lookup(round->failures, node);
    if (culprit) {
        pass_on_evidence(round->run, node, culprit);
        task_revoke(round->run, culprit->node, NULL,
                    "it would break '%s', which passes without it: %s" HINT "give it that node's check too",
                    node->id, why);
        finish(round, true);
    } else {
        blame(round, node, NO_CHANGE, why);
        g_hash_table_remove(round->failures, node);
        judge_rechecks(round);
    }
}

static void start_probe(struct rechecking *round, const struct node *node) {
    struct probe *probe = &round->probe;
    probe->number = ++round->run->landing_probes;
    probe->present = g_ptr_array_copy(round->changes, NULL, NULL);
    g_ptr_array_set_size(probe->present, round->search.tried);
    probe->absent = g_ptr_array_new();
    attempt_probe(round->run, node, probe, after_probe, round);
}

/* A node that passed with no work has no change to drop, so this looks for the one that breaks it. Returns
 * false if there is nothing to search. */
static bool start_search(struct rechecking *round, const struct node *node) {
    const struct check_result *check = last_failed_recheck(round->run, node);
    if (!check || !round->changes->len)
        return false;
    round->search = bisection_begin((int)round->changes->len, false);
    round->probe.check = (int)check->number - 1;
    start_probe(round, node);
    return true;
}

static void judge_rechecks(void *data) {
    struct rechecking *round = data;
    if (round->run->halt_reason) {
        finish(round, false);
        return;
    }
    for (enum stake stake = OWN_CHANGE; stake < STAKES; stake++) {
        bool blamed = false;
        for (guint i = 0; i < round->unchecked->len; i++) {
            const struct node *node = round->unchecked->pdata[i];
            const char *why = g_hash_table_lookup(round->failures, node);
            if (!why || stake_of(run_node_state(round->run, node)->attempt) != stake)
                continue;
            if (stake == NO_CHANGE && start_search(round, node))
                return;
            blame(round, node, stake, why);
            g_hash_table_remove(round->failures, node);
            blamed = true;
        }
        if (blamed && stake != NO_CHANGE) {
            finish(round, true);
            return;
        }
    }
    finish(round, false);
}

static void thaw(void *data) {
    g_clear_pointer(&((struct rechecking *)data)->frozen, workspace_close);
}

static void start_recheck(struct rechecking *round);

static void after_recheck(void *data, const struct node *node, struct problem problem) {
    struct rechecking *round = data;
    if (problem.code)
        g_hash_table_insert(round->failures, (void *)node, problem_message(problem));
    if (++round->finished == round->unchecked->len)
        workers_run(thaw, judge_rechecks, round);
    else if (round->started < round->unchecked->len)
        start_recheck(round);
}

static void start_recheck(struct rechecking *round) {
    attempt_recheck(round->run, round->unchecked->pdata[round->started++], round->changes, round->frozen,
                    after_recheck, round);
}

static void freeze(void *data) {
    struct rechecking *round = data;
    g_autoptr(Arena) arena = arena_new();
    if (round->unchecked->len > 1)
        round->frozen = workspace_freeze(round->run->project, edits_combine(arena, round->changes));
}

static void start_rechecks(void *data) {
    struct rechecking *round = data;
    /* Before a command, the only slot that is ours is that command's. */
    guint at_once = MIN(round->unchecked->len, round->is_last ? (guint)round->run->jobs : 1);
    for (guint i = 0; i < at_once; i++)
        start_recheck(round);
}

static bool is_followed(const struct run *run, const struct node *node, const GPtrArray *changes) {
    const struct change *own = run_node_state(run, node)->attempt->change;
    for (guint i = 0; i < changes->len; i++)
        if (change_builds_on(changes->pdata[i], own) && follows(run, changes->pdata[i], node))
            return true;
    return false;
}

/* The project may have been edited while the run was stopped, so a change from before that is due too. */
static GPtrArray *find_unchecked(const struct run *run, const GPtrArray *changes, bool is_last) {
    GPtrArray *nodes = ledger_unchecked(run, changes, is_last);
    for (guint i = 0; i < changes->len; i++) {
        const struct node *node = plan_find(run->plan, ((const struct change *)changes->pdata[i])->node);
        if (passed_before_resume(run, node) && checks_look_at_files(node->verify) &&
            !g_ptr_array_find(nodes, node, NULL) && !is_followed(run, node, changes))
            g_ptr_array_add(nodes, (void *)node);
    }
    return nodes;
}

void rechecking_start(struct run *run, GPtrArray *changes, bool is_last, rechecking_done *done, void *data) {
    struct rechecking *round = g_new(struct rechecking, 1);
    *round = (struct rechecking){.run = run,
                                 .changes = changes,
                                 .is_last = is_last,
                                 .done = done,
                                 .data = data,
                                 .unchecked = run->plan->recheck ? find_unchecked(run, changes, is_last)
                                                                 : g_ptr_array_new(),
                                 .failures = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (round->unchecked->len)
        workers_run(freeze, start_rechecks, round);
    else
        finish(round, false);
}
