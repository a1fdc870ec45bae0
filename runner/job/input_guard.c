/* Stamps show cheaply that something was touched; only then are contents compared. */
#include "runner/job/input_guard.h"

#include "runner/cache/dirty.h"
#include "runner/cache/inputs.h"
#include "runner/process/workers.h"

struct input_guard {
    GHashTable *stamps; /* glob → the digest of its files' stamps, as last seen */
};

/* All that a worker sees. */
struct survey {
    const struct node *node;
    int tree;
    struct digest *stamps; /* for each of the node's inputs */
    struct dirty_check *check;
    char *change;
};

struct guarding {
    struct survey survey; /* first, so that it leads here */
    struct input_guard *guard;
    struct execution *execution;
};

struct input_guard *input_guard_new(void) {
    return g_memdup2(&(struct input_guard){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)},
                     sizeof(struct input_guard));
}

void input_guard_free(struct input_guard *guard) {
    g_hash_table_unref(guard->stamps);
    g_free(guard);
}

static void take_stamps(void *data) {
    const struct survey *survey = data;
    struct globs inputs = survey->node->inputs;
    const struct cache_context context = {.tree = survey->tree};
    for (int i = 0; i < inputs.count; i++) {
        g_autoptr(GTree) files = inputs_stamp(&context, (struct globs){&inputs.items[i], 1});
        struct sha256_ctx sum;
        sha256_init(&sum);
        for (GTreeNode *each = g_tree_node_first(files); each; each = g_tree_node_next(each)) {
            const struct input *input = g_tree_node_value(each);
            sha256_update(&sum, sizeof input->stamp, (const uint8_t *)&input->stamp);
        }
        survey->stamps[i] = digest_finish(&sum);
    }
}

static void conclude(const struct guarding *guarding) {
    struct execution *execution = guarding->execution;
    struct globs inputs = execution->node->inputs;
    g_autofree char *change = guarding->survey.change;
    for (int i = 0; i < inputs.count && !change; i++)
        g_hash_table_insert(guarding->guard->stamps, g_strdup(inputs.items[i]),
                            g_strdup(guarding->survey.stamps[i].hex));
    if (change) {
        g_autofree char *reason = g_strdup_printf(
            "%s while trials ran on it; undo that to keep their results, or else `resume` redoes them",
            change);
        execution->host->listener.on_halt(execution->host->listener.data, reason, NULL);
        execution_abort(execution, reason);
    }
    execution_continue(execution);
}

static void compare_contents(void *data) {
    struct survey *survey = data;
    survey->change = dirty_check_describe_trial(survey->check, survey->node);
}

static void compare_stamps(void *data);

static void after_comparing(void *data) {
    struct survey *survey = data;
    bool is_in_doubt = survey->change && dirty_check_is_outdated(survey->check);
    dirty_check_free(survey->check);
    if (is_in_doubt) {
        g_clear_pointer(&survey->change, g_free);
        compare_stamps(data);
    } else {
        conclude(data);
    }
}

static void compare_stamps(void *data) {
    struct guarding *guarding = data;
    const struct job_host *host = guarding->execution->host;
    struct globs inputs = guarding->survey.node->inputs;
    bool touched = false;
    for (int i = 0; i < inputs.count; i++) {
        const char *last = g_hash_table_lookup(guarding->guard->stamps, inputs.items[i]);
        touched |= last && !g_str_equal(last, guarding->survey.stamps[i].hex);
    }
    if (!touched) {
        conclude(guarding);
        return;
    }
    guarding->survey.check = dirty_check_new_for_trials(host->plan, host->project, host->recorder->state);
    workers_run(compare_contents, after_comparing, guarding);
}

void input_guard_check(struct input_guard *guard, struct execution *execution) {
    struct guarding guarding = {
        {.node = execution->node,
         .tree = execution->host->project->tree,
         .stamps = ARENA_NEW(execution->arena, struct digest, (size_t)execution->node->inputs.count)},
        guard,
        execution};
    workers_run(take_stamps, compare_stamps, arena_copy(execution->arena, &guarding, sizeof guarding));
}
