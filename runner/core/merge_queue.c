#include "runner/core/merge_queue.h"

#include "runner/core/recheck.h"
#include "runner/core/revoke.h"
#include "runner/core/unchecked.h"
#include "verify/conflict.h"

/* A user may never stop saving. After so many tries, edits elsewhere no longer hold a landing up, and then a
 * save of one of its own files is a conflict. */
enum { MAX_RECHECKS_FOR_EDITS = 2, MAX_REFITS = 5 };

#define CLASH_HINT                                                                                           \
    HINT "to see one branch at a time, give it the same `matrix`; or have one of the two need the other"

enum purpose {
    TO_LAND,    /* in the tree or the patch */
    TO_MERGE,   /* and no more */
    TO_CHECK,   /* likewise */
    TO_DELIVER, /* the last of its changes, as a branch */
    TO_SURVEY,  /* the branches, for clashes between them */
};

struct landing {
    enum purpose purpose;
    GPtrArray *changes;
    GPtrArray *nodes; /* that wait for it; none at the close */
    GPtrArray *held;  /* what it withholds, or NULL */
    char *key;        /* if it only vets: what stands for it in `vetted` */

    int refits;
    json_t *merged; /* these three are from its latest fit */
    struct tree_mark mark;
    bool was_checked;
};

struct merge_queue {
    struct change_graph *graph;
    struct output *output;
    struct schedule *schedule;
    struct sender sender;
    bool is_halted;
    GQueue landings;
    struct landing *gathering; /* for commands, which comes after those; or NULL */
    int spent;                 /* runs of checks, on such landings */
    bool is_saving;            /* so this one waits for the agents */
    GQueue served;             /* of nodes */
    GHashTable *vetted;        /* key → why its changes clash, or NULL */

    struct landing *current; /* or NULL */
    struct recheck *recheck; /* while that is being checked */
    int slots, serial;
};

struct merge_queue *merge_queue_new(struct change_graph *graph, struct output *output,
                                    struct schedule *schedule, struct sender sender) {
    struct merge_queue queue = {.graph = graph,
                                .output = output,
                                .schedule = schedule,
                                .sender = sender,
                                .vetted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return g_memdup2(&queue, sizeof queue);
}

static struct landing *landing_new(enum purpose purpose, GPtrArray *changes) {
    return g_memdup2(&(struct landing){.purpose = purpose, .changes = changes, .nodes = g_ptr_array_new()},
                     sizeof(struct landing));
}

static void landing_free(void *data) {
    struct landing *landing = data;
    g_ptr_array_unref(landing->changes);
    g_ptr_array_unref(landing->nodes);
    g_clear_pointer(&landing->held, g_ptr_array_unref);
    json_decref(landing->merged);
    g_free(landing->key);
    g_free(landing);
}

void merge_queue_free(struct merge_queue *queue) {
    g_clear_pointer(&queue->recheck, recheck_free);
    g_clear_pointer(&queue->current, landing_free);
    g_clear_pointer(&queue->gathering, landing_free);
    g_queue_clear_full(&queue->landings, landing_free);
    g_queue_clear(&queue->served);
    g_hash_table_unref(queue->vetted);
    g_free(queue);
}

static struct landing *enqueue(struct merge_queue *queue, enum purpose purpose, GPtrArray *changes) {
    g_queue_push_tail(&queue->landings, landing_new(purpose, changes));
    return g_queue_peek_tail(&queue->landings);
}

static void enqueue_deliveries(struct merge_queue *queue, const GPtrArray *changes) {
    for (guint i = 0; i < changes->len; i++) {
        if (!change_graph_lacks_branch(changes->pdata[i]))
            continue;
        GPtrArray *line = change_graph_bases(queue->graph->state, changes->pdata[i]);
        g_ptr_array_add(line, changes->pdata[i]);
        enqueue(queue, TO_DELIVER, line);
    }
}

void merge_queue_push(struct merge_queue *queue, GPtrArray *changes, const struct node *node) {
    if (queue->graph->plan->land == LAND_BRANCHES) {
        enqueue_deliveries(queue, changes);
        g_ptr_array_add(((struct landing *)g_queue_peek_tail(&queue->landings))->nodes, (void *)node);
        g_ptr_array_unref(changes);
        return;
    }
    queue->gathering = queue->gathering ?: landing_new(TO_LAND, g_ptr_array_new());
    g_ptr_array_extend_and_steal(queue->gathering->changes, changes);
    g_ptr_array_add(queue->gathering->nodes, (void *)node);
}

bool merge_queue_vet(struct merge_queue *queue, GPtrArray *changes, const struct node *node,
                     enum vetting vetting, const char **clash) {
    g_autoptr(GPtrArray) taken = changes;
    g_autoptr(json_t) seqs = changes_encode(changes);
    g_autoptr(GString) key = g_string_new(NULL);
    json_put(key, vetting == VET_CHECKS ? "checks" : "merge", seqs);
    *clash = NULL;
    if (g_hash_table_lookup_extended(queue->vetted, key->str, NULL, (void **)clash))
        return false;
    g_autoptr(GPtrArray) due =
        vetting == VET_CHECKS ? unchecked_nodes(queue->graph, changes, 0) : g_ptr_array_new();
    if (!due->len && change_graph_is_chain(changes))
        return false;
    struct landing *landing =
        enqueue(queue, vetting == VET_CHECKS ? TO_CHECK : TO_MERGE, g_steal_pointer(&taken));
    landing->key = g_strdup(key->str);
    g_ptr_array_add(landing->nodes, (void *)node);
    return true;
}

void merge_queue_close(struct merge_queue *queue, bool is_over) {
    GPtrArray *changes = change_graph_waiting(queue->graph->state);
    g_autoptr(GPtrArray) held = change_graph_held(queue->graph, changes);
    bool has_branches = queue->graph->plan->land == LAND_BRANCHES;
    for (guint i = 0; i < held->len; i++)
        g_ptr_array_remove(changes, held->pdata[i]);
    if (has_branches)
        enqueue_deliveries(queue, changes);
    enqueue(queue, has_branches ? TO_SURVEY : TO_LAND, changes)->held =
        is_over ? g_steal_pointer(&held) : NULL;
}

static void record_status(struct merge_queue *queue, const GPtrArray *changes, enum change_status status) {
    g_autoptr(json_t) seqs = changes_encode(changes);
    if (changes->len)
        output_record(queue->output, &(struct event){.type = EVENT_CHANGES_SETTLED,
                                                     .changes_settled = {.status = status, .changes = seqs}});
}

void merge_queue_reopen(struct merge_queue *queue) {
    const GPtrArray *all = queue->graph->state->landable;
    g_autoptr(GPtrArray) changes = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (change_is_settled(all->pdata[i]) &&
            ((const struct change *)all->pdata[i])->status != CHANGE_LANDED)
            g_ptr_array_add(changes, all->pdata[i]);
    record_status(queue, changes, CHANGE_PENDING);
}

const struct node *merge_queue_pop(struct merge_queue *queue) {
    return g_queue_pop_head(&queue->served);
}

bool merge_queue_is_empty(const struct merge_queue *queue) {
    return !queue->current && !queue->gathering && !queue->landings.length;
}

void merge_queue_halt(struct merge_queue *queue) {
    queue->is_halted = true;
}

static void serve(struct merge_queue *queue, struct landing *landing) {
    for (guint i = 0; i < landing->nodes->len; i++)
        g_queue_push_tail(&queue->served, landing->nodes->pdata[i]);
    landing_free(landing);
}

static void leave_current(struct merge_queue *queue) {
    serve(queue, g_steal_pointer(&queue->current));
    schedule_give_back(queue->schedule, queue->slots);
    queue->slots = 0;
}

static void end_landing(struct merge_queue *queue) {
    if (queue->current->held && !queue->is_halted)
        record_status(queue, queue->current->held, CHANGE_WITHHELD);
    leave_current(queue);
}

/* What waits for a landing may rest on a node that was sent back, and so asks anew. */
static void give_up_all(struct merge_queue *queue) {
    leave_current(queue);
    while (queue->landings.length)
        serve(queue, g_queue_pop_head(&queue->landings));
    if (queue->gathering)
        serve(queue, g_steal_pointer(&queue->gathering));
    queue->is_saving = false;
}

static void drop_orphans(struct merge_queue *queue, struct landing *landing) {
    const struct run_state *state = queue->graph->state;
    g_autoptr(GPtrArray) candidates = landing->changes;
    landing->changes = g_ptr_array_new();
    for (guint i = 0; i < candidates->len; i++) {
        const struct change *change = candidates->pdata[i];
        if (!state_change_waits(state, change))
            continue;
        const struct change *lost = change_graph_lost_base(queue->graph, change);
        const struct node_state *author = lost ? state_node(state, lost->node) : NULL;
        if (lost)
            revoke_pass(
                queue->graph, queue->output,
                (struct revocation){.node = change->node,
                                    .source = author && author->status == STATUS_FAILED ? lost->node : NULL},
                "it builds on the change of '%s', which was withheld" HINT "mend that node, then resume",
                lost->node);
        else
            g_ptr_array_add(landing->changes, (void *)change);
    }
}

static const struct change *last_of(const GPtrArray *changes) {
    return changes->len ? changes->pdata[changes->len - 1] : NULL;
}

static void start_over(struct merge_queue *queue) {
    struct landing *landing = queue->current;
    const struct change *last = last_of(landing->changes);
    revoke_discredited(queue->graph, queue->output, landing->changes);
    drop_orphans(queue, landing);
    bool is_void = landing->purpose == TO_DELIVER
                       ? !last || last != last_of(landing->changes) || !change_graph_lacks_branch(last)
                       : landing->key && g_hash_table_contains(queue->vetted, landing->key);
    /* With no change at all, there is nothing that even a node passed by its baseline could have missed. */
    if (queue->is_halted || is_void || !queue->graph->state->changes->len)
        leave_current(queue);
    else
        output_act(queue->output,
                   (struct action){ACTION_FIT, .changes = landing->changes,
                                   .may_check = queue->graph->plan->recheck && landing->purpose != TO_MERGE &&
                                                landing->purpose != TO_SURVEY});
}

static bool can_afford_gathering(struct merge_queue *queue, bool agents_are_idle) {
    const struct plan *plan = queue->graph->plan;
    changes_sort(queue->gathering->changes);
    if (agents_are_idle || queue->is_halted)
        return true;
    g_autoptr(GPtrArray) due = unchecked_nodes(queue->graph, queue->gathering->changes, 0);
    int agents = 0;
    for (int i = 0; i < plan->n_nodes && due->len; i++)
        agents += plan->nodes[i].kind == NODE_AGENT;
    queue->is_saving = due->len && queue->spent + (int)due->len > agents;
    queue->spent += queue->is_saving ? 0 : (int)due->len;
    return !queue->is_saving;
}

bool merge_queue_awaits_agents(const struct merge_queue *queue) {
    return queue->is_saving && !queue->current;
}

bool merge_queue_begin(struct merge_queue *queue, bool agents_are_idle) {
    bool has_next = queue->landings.length ||
                    (queue->gathering && (!queue->is_saving || agents_are_idle || queue->is_halted));
    if (queue->current || !has_next)
        return false;
    queue->slots = schedule_borrow(queue->schedule, 1);
    if (!queue->slots && !queue->is_halted)
        return false;
    if (!queue->landings.length && !can_afford_gathering(queue, agents_are_idle)) {
        schedule_give_back(queue->schedule, queue->slots--);
        return false;
    }
    queue->current = g_queue_pop_head(&queue->landings) ?: g_steal_pointer(&queue->gathering);
    queue->is_saving &= queue->gathering != NULL;
    start_over(queue);
    return true;
}

static void record_merge(struct merge_queue *queue) {
    g_autoptr(json_t) seqs = changes_encode(queue->current->changes);
    json_t *files = queue->current->merged;
    if (json_array_size(seqs))
        output_record(queue->output,
                      &(struct event){.type = EVENT_CHANGES_MERGED,
                                      .changes_merged = {seqs, json_object_size(files) ? files : NULL}});
}

static void record_notice(struct merge_queue *queue, const char *node, const char *text) {
    output_record(queue->output, &(struct event){.type = EVENT_NOTICE, .node = node, .notice.text = text});
}

static void land(struct merge_queue *queue) {
    struct landing *landing = queue->current;
    struct tree_mark mark = landing->mark;
    if (landing->was_checked && landing->refits == MAX_RECHECKS_FOR_EDITS)
        record_notice(
            queue, NULL,
            "the project keeps changing while the checks run, so they may not see your latest edits");
    if (!landing->was_checked || landing->refits >= MAX_RECHECKS_FOR_EDITS)
        mark.edited = 0;
    record_merge(queue);
    output_act(queue->output, (struct action){ACTION_LAND, .changes = landing->changes, .mark = mark});
}

/* A reviewer may have been sent back to work since the landing was asked for. */
static bool has_lost_approval(struct merge_queue *queue) {
    g_autoptr(GPtrArray) held = change_graph_held(queue->graph, queue->current->changes);
    return held->len;
}

static void conclude(struct merge_queue *queue) {
    struct landing *landing = queue->current;
    const struct plan *plan = queue->graph->plan;
    if (landing->key) {
        g_hash_table_insert(queue->vetted, g_steal_pointer(&landing->key), NULL);
        end_landing(queue);
    } else if (!landing->changes->len || has_lost_approval(queue)) {
        end_landing(queue);
    } else if (landing->purpose == TO_DELIVER) {
        output_act(queue->output, (struct action){ACTION_DELIVER, .changes = landing->changes,
                                                  .node = plan_find(plan, last_of(landing->changes)->node)});
    } else if (plan->land == LAND_TREE) {
        land(queue);
    } else {
        record_merge(queue);
        record_status(queue, landing->changes,
                      landing->purpose == TO_SURVEY ? CHANGE_IN_BRANCH : CHANGE_IN_PATCH);
        end_landing(queue);
    }
}

/* For after a node has been failed. `sent_back` may be NULL. */
static bool send_back(struct merge_queue *queue, const struct node *sent_back) {
    if (sent_back && !queue->is_halted)
        queue->sender.send_back(queue->sender.data, sent_back);
    return sent_back;
}

static void advance_recheck(struct merge_queue *queue) {
    queue->slots += schedule_borrow(queue->schedule, recheck_size(queue->recheck) - queue->slots);
    enum recheck_status status = recheck_advance(queue->recheck, queue->slots, queue->is_halted);
    if (status == RECHECK_RUNNING)
        return;
    const struct node *culprit = recheck_culprit(queue->recheck);
    if (status == RECHECK_BROKEN)
        g_hash_table_insert(queue->vetted, g_steal_pointer(&queue->current->key),
                            g_strconcat(recheck_report(queue->recheck), CLASH_HINT, NULL));
    g_clear_pointer(&queue->recheck, recheck_free);
    if (status == RECHECK_BROKEN)
        end_landing(queue);
    else if (send_back(queue, culprit))
        give_up_all(queue);
    else if (status != RECHECK_PASSED)
        start_over(queue);
    else
        conclude(queue);
}

static void drop_conflicts(struct merge_queue *queue, const struct conflict *conflicts, size_t count) {
    const struct run_state *state = queue->graph->state;
    bool has_sent_back = false;
    for (const struct conflict *conflict = conflicts; conflict < conflicts + count; conflict++)
        if (state_change_waits(state, conflict->change) &&
            (!conflict->with || conflict->with->status == CHANGE_LANDED ||
             state_change_waits(state, conflict->with)))
            has_sent_back |= send_back(queue, revoke_for_conflict(queue->graph, queue->output, *conflict));
    if (has_sent_back)
        give_up_all(queue);
    else
        start_over(queue);
}

/* Branches may clash with each other. Only a node that needs both cannot go on. */
static void note_clashes(struct merge_queue *queue, const struct fit *fit) {
    struct landing *landing = queue->current;
    for (size_t i = 0; i < fit->n_conflicts && landing->purpose == TO_SURVEY; i++) {
        g_autofree char *why = conflict_describe(fit->conflicts[i]),
                        *text = g_strconcat(why, ", so their branches will not merge cleanly", NULL);
        record_notice(queue, fit->conflicts[i].change->node, text);
    }
    g_autofree char *why = conflict_describe(fit->conflicts[0]);
    if (landing->key)
        g_hash_table_insert(
            queue->vetted, g_steal_pointer(&landing->key),
            g_strdup_printf("it needs '%s', but %s" CLASH_HINT, fit->conflicts[0].change->node, why));
    if (landing->purpose == TO_SURVEY)
        conclude(queue);
    else
        end_landing(queue);
}

void merge_queue_note_fit(struct merge_queue *queue, const struct fit *fit) {
    struct landing *landing = queue->current;
    json_decref(landing->merged);
    landing->merged = json_incref(fit->merged);
    landing->mark = fit->mark;
    if (queue->is_halted) {
        leave_current(queue);
    } else if (fit->n_conflicts && queue->graph->plan->land == LAND_BRANCHES &&
               landing->purpose != TO_DELIVER) {
        note_clashes(queue, fit);
    } else if (fit->n_conflicts) {
        drop_conflicts(queue, fit->conflicts, fit->n_conflicts);
    } else if (landing->purpose == TO_MERGE || landing->purpose == TO_SURVEY) {
        conclude(queue);
    } else {
        queue->recheck =
            recheck_new(queue->graph, queue->output,
                        (struct recheck_request){
                            landing->changes, landing->key ? 0 : fit->mark.edited, fit->tells_nodes_apart,
                            landing->key && queue->graph->plan->land == LAND_BRANCHES, &queue->serial});
        landing->was_checked = recheck_size(queue->recheck);
        advance_recheck(queue);
    }
}

void merge_queue_note_job(struct merge_queue *queue, const struct job *job, const struct job_result *result) {
    recheck_note(queue->recheck, job, result);
    advance_recheck(queue);
}

void merge_queue_note_landing(struct merge_queue *queue, struct landing_result result) {
    struct landing *landing = queue->current;
    if (result.conflict.change && landing->refits >= MAX_REFITS) {
        drop_conflicts(queue, &result.conflict, 1);
    } else if (result.conflict.change || result.is_outdated) {
        landing->refits += !result.was_overtaken;
        start_over(queue);
    } else {
        if (!result.failed)
            record_status(queue, landing->changes, CHANGE_LANDED);
        end_landing(queue);
    }
}

void merge_queue_note_delivery(struct merge_queue *queue, struct delivery delivery) {
    const struct change *change = last_of(queue->current->changes);
    if (state_change_waits(queue->graph->state, change) && delivery.refusal)
        revoke_pass(queue->graph, queue->output,
                    (struct revocation){.node = change->node, .is_undelivered = true}, "%s",
                    delivery.refusal);
    else if (state_change_waits(queue->graph->state, change))
        output_record(
            queue->output,
            &(struct event){.type = EVENT_BRANCH_MADE,
                            .node = change->node,
                            .attempt = state_node(queue->graph->state, change->node)->attempt->index,
                            .branch_made = {delivery.branch, delivery.commit}});
    end_landing(queue);
}
