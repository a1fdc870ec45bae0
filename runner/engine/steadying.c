/* The stage that halts the run if a trial's files are edited under it, before a result can rest on them.
 * Stamps show cheaply that something was touched; only then are contents compared. */
#include "runner/engine/attempt.h"

#include "runner/cache/dirty.h"
#include "runner/cache/inputs.h"
#include "runner/process/workers.h"

struct steadying {
    struct attempt *attempt;
    struct digest *stamps; /* for each of the node's inputs */
    struct dirty_check *check;
    char *change;
};

static void take_stamps(void *data) {
    const struct steadying *steadying = data;
    struct globs inputs = steadying->attempt->node->inputs;
    const struct cache_context context = {.tree = steadying->attempt->run->project->tree};
    for (int i = 0; i < inputs.count; i++) {
        g_autoptr(GTree) files = inputs_stamp(&context, (struct globs){&inputs.items[i], 1});
        struct sha256_ctx sum;
        sha256_init(&sum);
        for (GTreeNode *each = g_tree_node_first(files); each; each = g_tree_node_next(each)) {
            const struct digest *stamp = &((const struct input *)g_tree_node_value(each))->stamp;
            sha256_update(&sum, sizeof stamp->hex, (const uint8_t *)stamp->hex);
        }
        steadying->stamps[i] = digest_finish(&sum);
    }
}

static void conclude(struct steadying *steadying) {
    struct attempt *attempt = steadying->attempt;
    struct run *run = attempt->run;
    struct globs inputs = attempt->node->inputs;
    g_autofree char *change = steadying->change;
    for (int i = 0; i < inputs.count && !change; i++)
        g_hash_table_insert(run->input_stamps, g_strdup(inputs.items[i]), g_strdup(steadying->stamps[i].hex));
    if (change) {
        g_autofree char *reason = g_strdup_printf(
            "%s while trials ran on it; undo that to keep their results, or else `resume` redoes them",
            change);
        run_halt(run, reason, PROCESS_GRACE);
        attempt->code = ERROR_NONE;
        attempt_fail(attempt, ERROR_ABORTED, "%s", reason);
    }
    attempt_next(attempt);
}

static void compare_contents(void *data) {
    struct steadying *steadying = data;
    steadying->change = dirty_check_describe_trial(steadying->check, steadying->attempt->node);
}

static void compare_stamps(void *data);

static void after_comparing(void *data) {
    struct steadying *steadying = data;
    bool is_in_doubt = steadying->change && dirty_check_is_outdated(steadying->check);
    dirty_check_free(steadying->check);
    if (is_in_doubt) {
        g_clear_pointer(&steadying->change, g_free);
        compare_stamps(steadying);
    } else {
        conclude(steadying);
    }
}

static void compare_stamps(void *data) {
    struct steadying *steadying = data;
    const struct run *run = steadying->attempt->run;
    struct globs inputs = steadying->attempt->node->inputs;
    bool touched = false;
    for (int i = 0; i < inputs.count; i++) {
        const char *last = g_hash_table_lookup(run->input_stamps, inputs.items[i]);
        touched |= last && !g_str_equal(last, steadying->stamps[i].hex);
    }
    if (!touched) {
        conclude(steadying);
        return;
    }
    steadying->check = dirty_check_new_for_trials(run->plan, run->project, run->state);
    workers_run(compare_contents, after_comparing, steadying);
}

void stage_steady(struct attempt *attempt) {
    struct steadying steadying = {
        .attempt = attempt,
        .stamps = ARENA_NEW(attempt->arena, struct digest, (size_t)attempt->node->inputs.count)};
    workers_run(take_stamps, compare_stamps, arena_copy(attempt->arena, &steadying, sizeof steadying));
}
