/* Brings accepted changes together, one landing at a time: drops those that conflict, checks the rest as a
 * whole, and puts them into the tree or the patch. Whenever one is dropped, it starts over without it. */
#include "runner/engine/run.h"

#include "runner/engine/ledger.h"
#include "runner/process/workers.h"
#include "runner/store/files.h"
#include "runner/tree/land.h"
#include "runner/tree/patch.h"

struct landing {
    struct run *run;
    const struct node *command; /* that waits for it; NULL for the landing at the end of the run */
    GPtrArray *changes;
    struct conflict conflict;
    GError *error;
};

static void start_over(void *data);

static void record_fate(struct run *run, const GPtrArray *changes, enum change_status fate) {
    g_autoptr(json_t) seqs = changes_encode(changes);
    if (changes->len)
        record(run->recorder, &(struct event){.type = EVENT_CHANGES_SETTLED,
                                              .changes_settled = {.status = fate, .changes = seqs}});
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
        task_revoke(landing->run, conflict.change->node, NULL,
                    "'%s' changed %s too, and neither saw the other" HINT
                    "give them `writes`, or make one need the other",
                    conflict.with->node, conflict.path);
    else
        task_revoke(landing->run, conflict.change->node, NULL, STALE_MESSAGE, conflict.path);
    start_over(landing);
    return true;
}

static void write_tree(void *data) {
    struct landing *landing = data;
    land_changes(landing->run->project, landing->changes, &landing->conflict, &landing->error);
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

static void after_rechecking(void *data, bool withheld) {
    struct landing *landing = data;
    if (landing->run->halt_reason)
        end(landing);
    else if (withheld)
        start_over(landing);
    else
        settle(landing);
}

static void after_fitting(void *data) {
    struct landing *landing = data;
    if (!drop_conflict(landing))
        rechecking_start(landing->run, landing->changes, !landing->command, after_rechecking, landing);
}

static void try_fitting(void *data) {
    struct landing *landing = data;
    landing->conflict =
        land_find_conflict(landing->run->project, landing->changes, landing->run->plan->land == LAND_TREE);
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
            task_revoke(run, change->node, author && author->status == STATUS_FAILED ? lost->node : NULL,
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

/* The patch that was written for the change since the run began or was resumed, or NULL. */
static GBytes *patch_of(const struct run *run, const struct change *change) {
    const struct node_state *node = state_node(run->state, change->node);
    if (!node || !node->attempt || node->attempt->change != change || change->seq <= run->seq_at_start)
        return NULL;
    g_autofree char *path =
        store_attempt_file(run->folder, "patches", node->id, node->attempt->index, "patch");
    return files_map(path);
}

bool landing_write_patch(struct run *run, GError **error) {
    g_autoptr(GPtrArray) settled = g_ptr_array_new();
    for (guint i = 0; i < run->state->changes->len; i++) {
        const struct change *change = run->state->changes->pdata[i];
        if (change->status == CHANGE_LANDED || change->status == CHANGE_IN_PATCH)
            g_ptr_array_add(settled, (void *)change);
    }
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *path = g_build_filename(run->folder->path, STORE_PATCH, NULL);
    g_autoptr(GBytes) whole = settled->len == 1 ? patch_of(run, settled->pdata[0]) : NULL;
    if (whole)
        return files_replace(path, files_subject(whole).bytes, files_subject(whole).size, error);
    return patch_write(run->project, edits_combine(arena, settled), PATCH_TO_APPLY, path, error);
}
