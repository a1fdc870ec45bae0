/* Brings accepted changes together, one landing at a time: drops those that conflict, checks the rest as a
 * whole, and puts them into the tree or the patch. Whenever one is dropped, it starts over without it. */
#include "runner/engine/attempt.h"

#include "attribution/bisection.h"
#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "runner/workspace/git.h"
#include "runner/workspace/land.h"

struct landing {
    struct run *run;
    const struct node *command; /* that waits for it; NULL for the landing at the end of the run */
    GPtrArray *changes;
    struct conflict conflict;
    GError *error;

    GPtrArray *unchecked;
    struct view *frozen; /* the changes, written once for all of those */
    guint started, finished;
    GHashTable *failures; /* node → what its check said */

    struct bisection search; /* for the change that breaks a node with none of its own */
    struct probe probe;
};

static void start_over(void *data);

/* `source` is the node whose failure this one follows from, or NULL. */
G_GNUC_PRINTF(4, 5)
static void fail_node(struct run *run, const char *id, const char *source, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments), *message = g_utf8_make_valid(raw, -1);
    va_end(arguments);
    run->had_conflict = true;
    record(run->recorder, &(struct event){.type = EVENT_NODE_FINISHED,
                                          .node = id,
                                          .id = source,
                                          .status = status_names[STATUS_FAILED],
                                          .code = error_names[ERROR_CONFLICT],
                                          .text = message});
}

static void record_fate(struct run *run, const GPtrArray *changes, enum change_fate fate) {
    g_autoptr(json_t) seqs = changes_encode(changes);
    if (changes->len)
        record(
            run->recorder,
            &(struct event){.type = EVENT_CHANGES_SETTLED, .status = change_fate_names[fate], .data = seqs});
}

static void end(struct landing *landing) {
    struct landing over = *landing;
    g_ptr_array_unref(landing->changes);
    g_free(landing);
    if (over.error)
        run_fault(over.run, over.error);
    gate_leave(&over.run->landing_turn);
    if (over.command)
        task_start(over.run, over.command);
    else
        over.run->landed = true;
}

/* Returns true if there was one, and the landing has started over. */
static bool drop_conflict(struct landing *landing) {
    struct conflict conflict = landing->conflict;
    if (!conflict.change)
        return false;
    if (conflict.with)
        fail_node(landing->run, conflict.change->node, NULL,
                  "'%s' changed %s too, and neither saw the other" HINT
                  "give them `writes`, or make one need the other",
                  conflict.with->node, conflict.path);
    else
        fail_node(landing->run, conflict.change->node, NULL, STALE_MESSAGE, conflict.path);
    start_over(landing);
    return true;
}

static void write_tree(void *data) {
    struct landing *landing = data;
    land_changes(landing->run->site, landing->changes, &landing->conflict, &landing->error);
}

static void after_writing(void *data) {
    struct landing *landing = data;
    if (!landing->error && !landing->conflict.change) {
        record_fate(landing->run, landing->changes, CHANGE_LANDED);
        recorder_commit(landing->run->recorder, &landing->error);
    }
    gate_leave(&landing->run->tree_gate);
    if (!drop_conflict(landing))
        end(landing);
}

static void begin_writing(void *landing) {
    workers_run(write_tree, after_writing, landing);
}

static void settle(struct landing *landing) {
    if (landing->run->plan->land == LAND_TREE && landing->changes->len) {
        gate_enter(&landing->run->tree_gate, true, begin_writing, landing);
        return;
    }
    record_fate(landing->run, landing->changes, CHANGE_IN_PATCH);
    end(landing);
}

/* What a node's failure on the combined tree costs, gravest first. Only the gravest kind is acted on, since
 * dropping those changes may mend the others. */
enum stake { OWN_CHANGE, NEWCOMERS, NO_CHANGE, STAKES };

static enum stake stake_of(const struct attempt_state *attempt) {
    if (attempt->passed_at_baseline)
        return NO_CHANGE;
    return attempt->change->fate == CHANGE_LANDED ? NEWCOMERS : OWN_CHANGE;
}

static void blame(struct landing *landing, const struct node *node, enum stake stake, const char *why) {
    struct run *run = landing->run;
    if (stake != NEWCOMERS) {
        caching_retract(run, node);
        fail_node(run, node->id, NULL,
                  "it passed alone, but together with the run's other changes %s" HINT
                  "make the nodes that clash need each other, or set `recheck: false`",
                  why);
        return;
    }
    for (guint i = 0; i < landing->changes->len; i++) {
        const struct change *change = landing->changes->pdata[i];
        if (ledger_is_waiting(run, change))
            fail_node(run, change->node, NULL,
                      "it would break '%s', which has landed: %s" HINT
                      "make it need that node, and give it that check",
                      node->id, why);
    }
}

static void forget_rechecks(struct landing *landing) {
    g_clear_pointer(&landing->unchecked, g_ptr_array_unref);
    g_clear_pointer(&landing->failures, g_hash_table_unref);
}

static void judge_rechecks(void *data);
static void start_probe(struct landing *landing, const struct node *node);

/* What follows a node is meant to change its world, so it is never the culprit. */
static const struct change *find_culprit(const struct landing *landing, const struct node *node) {
    if (landing->search.culprit < 0)
        return NULL;
    const struct plan *plan = landing->run->plan;
    const struct change *change = landing->changes->pdata[landing->search.culprit];
    g_autofree bool *ancestors = plan_ancestors(plan, plan_find(plan, change->node));
    return ancestors[run_index(landing->run, node)] ? NULL : change;
}

static void after_probe(void *data, const struct node *node, struct problem problem) {
    struct landing *landing = data;
    g_ptr_array_unref(landing->probe.present);
    g_ptr_array_unref(landing->probe.absent);
    if (landing->run->halt_reason) {
        judge_rechecks(landing);
        return;
    }
    bisection_note(&landing->search, !problem.code);
    if (!landing->search.is_over) {
        start_probe(landing, node);
        return;
    }
    const struct change *culprit = find_culprit(landing, node);
    const char *why = g_hash_table_lookup(landing->failures, node);
    if (culprit) {
        fail_node(landing->run, culprit->node, NULL,
                  "it would break '%s', which passes without it: %s" HINT "give it that node's check too",
                  node->id, why);
        forget_rechecks(landing);
        start_over(landing);
    } else {
        blame(landing, node, NO_CHANGE, why);
        g_hash_table_remove(landing->failures, node);
        judge_rechecks(landing);
    }
}

static void start_probe(struct landing *landing, const struct node *node) {
    struct probe *probe = &landing->probe;
    probe->number++;
    probe->present = g_ptr_array_copy(landing->changes, NULL, NULL);
    g_ptr_array_set_size(probe->present, landing->search.tried);
    probe->absent = g_ptr_array_new();
    attempt_probe(landing->run, node, probe, after_probe, landing);
}

/* A node that passed with no work has no change to drop, so this looks for the one that breaks it. Returns
 * false if there is nothing to search. */
static bool start_search(struct landing *landing, const struct node *node) {
    const struct check_result *check = run_node_state(landing->run, node)->attempt->rechecks;
    while (check && check->next)
        check = check->next;
    if (!check || !landing->changes->len)
        return false;
    landing->search = bisection_begin((int)landing->changes->len, false);
    landing->probe.check = (int)check->number - 1;
    start_probe(landing, node);
    return true;
}

static void judge_rechecks(void *data) {
    struct landing *landing = data;
    if (landing->run->halt_reason) {
        forget_rechecks(landing);
        end(landing);
        return;
    }
    for (enum stake stake = OWN_CHANGE; stake < STAKES; stake++) {
        bool blamed = false;
        for (guint i = 0; i < landing->unchecked->len; i++) {
            const struct node *node = landing->unchecked->pdata[i];
            const char *why = g_hash_table_lookup(landing->failures, node);
            if (!why || stake_of(run_node_state(landing->run, node)->attempt) != stake)
                continue;
            if (stake == NO_CHANGE && start_search(landing, node))
                return;
            blame(landing, node, stake, why);
            g_hash_table_remove(landing->failures, node);
            blamed = true;
        }
        if (blamed && stake != NO_CHANGE) {
            forget_rechecks(landing);
            start_over(landing);
            return;
        }
    }
    forget_rechecks(landing);
    settle(landing);
}

static void thaw(void *data) {
    g_clear_pointer(&((struct landing *)data)->frozen, view_close);
}

static void start_recheck(struct landing *landing);

static void after_recheck(void *data, const struct node *node, struct problem problem) {
    struct landing *landing = data;
    if (problem.code)
        g_hash_table_insert(landing->failures, (void *)node, problem_message(problem));
    if (++landing->finished == landing->unchecked->len)
        workers_run(thaw, judge_rechecks, landing);
    else if (landing->started < landing->unchecked->len)
        start_recheck(landing);
}

static void start_recheck(struct landing *landing) {
    attempt_recheck(landing->run, landing->unchecked->pdata[landing->started++], landing->changes,
                    landing->frozen, after_recheck, landing);
}

static void freeze(void *data) {
    struct landing *landing = data;
    g_autoptr(Arena) arena = arena_new();
    if (landing->unchecked->len > 1)
        landing->frozen = view_freeze(landing->run->site, edits_combine(arena, landing->changes));
}

static void start_rechecks(void *data) {
    struct landing *landing = data;
    /* Before a command, the only slot that is ours is that command's. */
    guint at_once = MIN(landing->unchecked->len, landing->command ? 1 : (guint)landing->run->jobs);
    for (guint i = 0; i < at_once; i++)
        start_recheck(landing);
}

static void after_fitting(void *data) {
    struct landing *landing = data;
    struct run *run = landing->run;
    if (drop_conflict(landing))
        return;
    landing->unchecked =
        run->plan->recheck ? ledger_unchecked(run, landing->changes, !landing->command) : g_ptr_array_new();
    landing->failures = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    landing->started = landing->finished = 0;
    if (landing->unchecked->len)
        workers_run(freeze, start_rechecks, landing);
    else
        judge_rechecks(landing);
}

static void try_fitting(void *data) {
    struct landing *landing = data;
    landing->conflict =
        land_find_conflict(landing->run->site, landing->changes, landing->run->plan->land == LAND_TREE);
}

static void start_over(void *data) {
    struct landing *landing = data;
    struct run *run = landing->run;
    g_autoptr(GPtrArray) candidates = landing->changes;
    landing->changes = g_ptr_array_new();
    landing->conflict = (struct conflict){0};
    for (guint i = 0; i < candidates->len; i++) {
        const struct change *change = candidates->pdata[i];
        const struct change *lost = ledger_is_waiting(run, change) ? ledger_lost_base(run, change) : NULL;
        const struct node_state *author = lost ? state_node(run->state, lost->node) : NULL;
        if (lost)
            fail_node(run, change->node, author && author->status == STATUS_FAILED ? lost->node : NULL,
                      "it builds on the change of '%s', which was withheld" HINT
                      "mend that node, then resume",
                      lost->node);
        else if (ledger_is_waiting(run, change))
            g_ptr_array_add(landing->changes, (void *)change);
    }
    if (run->halt_reason)
        end(landing);
    else
        workers_run(try_fitting, after_fitting, landing);
}

void landing_start(struct run *run, GPtrArray *changes, const struct node *command) {
    struct landing *landing =
        g_memdup2(&(struct landing){.run = run, .command = command, .changes = changes}, sizeof *landing);
    gate_enter(&run->landing_turn, true, start_over, landing);
}

void landing_start_last(struct run *run) {
    g_autoptr(GPtrArray) waiting = ledger_waiting(run);
    g_autoptr(GPtrArray) held = ledger_held(run, waiting);
    if (!run->halt_reason)
        record_fate(run, held, CHANGE_WITHHELD);
    landing_start(run, ledger_waiting(run), NULL);
}

bool landing_write_patch(struct run *run, GError **error) {
    g_autoptr(GPtrArray) settled = g_ptr_array_new();
    for (guint i = 0; i < run->state->changes->len; i++) {
        const struct change *change = run->state->changes->pdata[i];
        if (change->fate == CHANGE_LANDED || change->fate == CHANGE_IN_PATCH)
            g_ptr_array_add(settled, (void *)change);
    }
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *path = g_build_filename(run->folder->path, STORE_PATCH, NULL);
    return git_write_patch(run->site, edits_combine(arena, settled), path, error);
}
