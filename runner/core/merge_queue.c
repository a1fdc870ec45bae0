#include "runner/core/merge_queue.h"

#include "runner/core/recheck.h"
#include "runner/core/revoke.h"
#include "runner/core/unchecked.h"

struct landing {
    const struct node *command; /* NULL for the landing at the end of the run */
    GPtrArray *changes;
    GPtrArray *held; /* of that last one: what it withholds, or else NULL */
    char *vetting;   /* if its changes are only to be checked: what stands for them in `vetted` */
};

struct merge_queue {
    struct change_graph *graph;
    struct output *output;
    struct sender sender;
    int jobs, serial;
    bool is_halted;
    GQueue landings; /* the first is under way */
    GQueue served;   /* of commands */
    GHashTable *vetted;
    struct recheck *recheck; /* while the first is being checked */
};

struct merge_queue *merge_queue_new(struct change_graph *graph, struct output *output, int jobs,
                                    struct sender sender) {
    return g_memdup2(
        &(struct merge_queue){.graph = graph,
                              .output = output,
                              .sender = sender,
                              .jobs = jobs,
                              .vetted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)},
        sizeof(struct merge_queue));
}

static void landing_free(void *data) {
    struct landing *landing = data;
    g_ptr_array_unref(landing->changes);
    g_clear_pointer(&landing->held, g_ptr_array_unref);
    g_free(landing->vetting);
    g_free(landing);
}

void merge_queue_free(struct merge_queue *queue) {
    g_clear_pointer(&queue->recheck, recheck_free);
    g_queue_clear_full(&queue->landings, landing_free);
    g_queue_clear(&queue->served);
    g_hash_table_unref(queue->vetted);
    g_free(queue);
}

static struct landing *current(struct merge_queue *queue) {
    return g_queue_peek_head(&queue->landings);
}

static void record_status(struct merge_queue *queue, const GPtrArray *changes, enum change_status status) {
    g_autoptr(json_t) seqs = changes_encode(changes);
    if (changes->len)
        output_record(queue->output, &(struct event){.type = EVENT_CHANGES_SETTLED,
                                                     .changes_settled = {.status = status, .changes = seqs}});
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
                (struct revocation){change->node,
                                    author && author->status == STATUS_FAILED ? lost->node : NULL, false},
                "it builds on the change of '%s', which was withheld" HINT "mend that node, then resume",
                lost->node);
        else
            g_ptr_array_add(landing->changes, (void *)change);
    }
}

static void remove_current(struct merge_queue *queue) {
    struct landing *landing = g_queue_pop_head(&queue->landings);
    if (landing->command)
        g_queue_push_tail(&queue->served, (void *)landing->command);
    landing_free(landing);
}

static void start_over(struct merge_queue *queue) {
    for (struct landing *landing; (landing = current(queue)); remove_current(queue)) {
        drop_orphans(queue, landing);
        /* With no change at all, there is nothing that even a node passed by its baseline could have missed.
         */
        if (!queue->is_halted && queue->graph->state->changes->len &&
            !(landing->vetting && g_hash_table_contains(queue->vetted, landing->vetting))) {
            output_act(queue->output, (struct action){ACTION_FIT, .changes = landing->changes});
            return;
        }
    }
}

static void end_landing(struct merge_queue *queue) {
    if (current(queue)->held && !queue->is_halted)
        record_status(queue, current(queue)->held, CHANGE_WITHHELD);
    remove_current(queue);
    start_over(queue);
}

static void push(struct merge_queue *queue, struct landing landing) {
    g_queue_push_tail(&queue->landings, g_memdup2(&landing, sizeof landing));
    if (queue->landings.length == 1)
        start_over(queue);
}

void merge_queue_push(struct merge_queue *queue, GPtrArray *changes, const struct node *command) {
    push(queue, (struct landing){.command = command, .changes = changes});
}

bool merge_queue_vet(struct merge_queue *queue, GPtrArray *changes, const struct node *command) {
    g_autoptr(json_t) seqs = changes_encode(changes);
    g_autoptr(GString) key = g_string_new(NULL);
    json_put(key, NULL, seqs);
    g_autoptr(GPtrArray) due = !queue->graph->plan->recheck || g_hash_table_contains(queue->vetted, key->str)
                                   ? g_ptr_array_new()
                                   : unchecked_nodes(queue->graph, changes);
    if (due->len)
        push(queue, (struct landing){.command = command, .changes = changes, .vetting = g_strdup(key->str)});
    else
        g_ptr_array_unref(changes);
    return due->len;
}

void merge_queue_push_last(struct merge_queue *queue) {
    GPtrArray *changes = change_graph_waiting(queue->graph->state),
              *held = change_graph_held(queue->graph, changes);
    for (guint i = 0; i < held->len; i++)
        g_ptr_array_remove(changes, held->pdata[i]);
    push(queue, (struct landing){.changes = changes, .held = held});
}

const struct node *merge_queue_pop(struct merge_queue *queue) {
    return g_queue_pop_head(&queue->served);
}

bool merge_queue_is_empty(const struct merge_queue *queue) {
    return !queue->landings.length;
}

void merge_queue_halt(struct merge_queue *queue) {
    queue->is_halted = true;
}

static void drop_conflict(struct merge_queue *queue, struct conflict conflict) {
    if (conflict.with)
        revoke_pass(queue->graph, queue->output, (struct revocation){.node = conflict.change->node},
                    "'%s' changed %s too, and neither saw the other" HINT
                    "give them `writes`, or make one need the other",
                    conflict.with->node, conflict.path);
    else
        revoke_pass(queue->graph, queue->output, (struct revocation){.node = conflict.change->node},
                    STALE_MESSAGE, conflict.path);
    start_over(queue);
}

/* A reviewer may have been sent back to work since the landing was asked for. */
static bool has_lost_approval(struct merge_queue *queue) {
    g_autoptr(GPtrArray) held =
        current(queue)->command ? change_graph_held(queue->graph, current(queue)->changes) : NULL;
    return held && held->len;
}

static void advance_recheck(struct merge_queue *queue) {
    const GPtrArray *changes = current(queue)->changes;
    enum recheck_status status = recheck_advance(queue->recheck, queue->is_halted);
    if (status == RECHECK_RUNNING)
        return;
    const struct node *culprit = recheck_culprit(queue->recheck);
    g_clear_pointer(&queue->recheck, recheck_free);
    if (culprit && queue->sender.send_back(queue->sender.data, culprit)) {
        /* What waits for a landing may rest on the culprit, and so asks anew. */
        while (current(queue))
            remove_current(queue);
    } else if (status != RECHECK_PASSED) {
        start_over(queue);
    } else if (current(queue)->vetting) {
        g_hash_table_add(queue->vetted, g_steal_pointer(&current(queue)->vetting));
        end_landing(queue);
    } else if (has_lost_approval(queue)) {
        end_landing(queue);
    } else if (queue->graph->plan->land == LAND_TREE && changes->len) {
        output_act(queue->output, (struct action){ACTION_LAND, .changes = changes});
    } else {
        record_status(queue, changes, CHANGE_IN_PATCH);
        end_landing(queue);
    }
}

void merge_queue_note_fit(struct merge_queue *queue, struct conflict conflict) {
    if (conflict.change) {
        drop_conflict(queue, conflict);
        return;
    }
    /* Before a command, only its slot is ours. */
    queue->recheck = recheck_new(queue->graph, queue->output, current(queue)->changes,
                                 current(queue)->command ? 1 : queue->jobs, &queue->serial);
    advance_recheck(queue);
}

void merge_queue_note_job(struct merge_queue *queue, const struct job *job, const struct job_result *result) {
    recheck_note(queue->recheck, job, result);
    advance_recheck(queue);
}

void merge_queue_note_landing(struct merge_queue *queue, struct conflict conflict, bool failed) {
    if (conflict.change) {
        drop_conflict(queue, conflict);
        return;
    }
    if (!failed)
        record_status(queue, current(queue)->changes, CHANGE_LANDED);
    end_landing(queue);
}
